import { Body, Controller, Get, HttpCode, Param, Post, Query, UseGuards } from '@nestjs/common';
import { Paging } from '../paging.dto';
import { Session } from '../users/session.entity';
import { CurrentSession, SessionGuard } from '../users/session.guard';
import { Basket } from './basket.dto';
import { OrdersService } from './orders.service';
import { Payment } from './payment';

@Controller('orders')
@UseGuards(SessionGuard)
export class OrdersController {
  constructor(private readonly orders: OrdersService) {}

  @Post()
  place(@CurrentSession() session: Session, @Body() basket: Basket) {
    return this.orders.place(session.userId, basket);
  }

  @Post(':id/pay')
  @HttpCode(200)
  pay(@CurrentSession() session: Session, @Param('id') id: string, @Body() payment: Payment) {
    return this.orders.pay(session.userId, id, payment);
  }

  @Post(':id/cancel')
  @HttpCode(200)
  cancel(@CurrentSession() session: Session, @Param('id') id: string) {
    return this.orders.cancel(session.userId, id);
  }

  @Get()
  list(@CurrentSession() session: Session, @Query() paging: Paging) {
    return this.orders.list(session.userId, paging);
  }
}
