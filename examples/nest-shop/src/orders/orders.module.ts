import { Module } from '@nestjs/common';
import { KeywrightModule } from 'keywright/nestjs';
import { Product } from '../products/product.entity';
import { UsersModule } from '../users/users.module';
import { Order } from './order.entity';
import { OrdersController } from './orders.controller';
import { OrdersService } from './orders.service';

@Module({
  imports: [KeywrightModule.forFeature([Order, Product]), UsersModule],
  controllers: [OrdersController],
  providers: [OrdersService],
})
export class OrdersModule {}
