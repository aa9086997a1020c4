import { Body, Controller, Get, Post, Query, UseGuards } from '@nestjs/common';
import { Paging } from '../paging.dto';
import { Session } from '../users/session.entity';
import { CurrentSession, SessionGuard } from '../users/session.guard';
import { Basket } from './basket.dto';
import { OrdersService } from './orders.service';

@Controller('orders')
@UseGuards(SessionGuard)
export class OrdersController {
  constructor(private readonly orders: OrdersService) {}

  @Post()
  place(@CurrentSession() session: Session, @Body() basket: Basket) {
    return this.orders.place(session.userId, basket);
  }

  @Get()
  list(@CurrentSession() session: Session, @Query() paging: Paging) {
    return this.orders.list(session.userId, paging);
  }
}
