import { Module, ValidationPipe } from '@nestjs/common';
import type { MiddlewareConsumer, NestModule } from '@nestjs/common';
import { APP_FILTER, APP_PIPE } from '@nestjs/core';
import { TerminusModule } from '@nestjs/terminus';
import { KeywrightExceptionFilter, KeywrightModule } from 'keywright/nestjs';
import { currentShop, shopMiddleware } from './current-shop';
import { HealthController } from './health.controller';
import { OrdersModule } from './orders/orders.module';
import { ProductsModule } from './products/products.module';
import { UsersModule } from './users/users.module';

@Module({
  imports: [
    KeywrightModule.forRoot({
      redis: process.env.REDIS_URL!,
      prefix: 'nest-shop',
      currentScope: currentShop,
    }),
    TerminusModule,
    UsersModule,
    ProductsModule,
    OrdersModule,
  ],
  controllers: [HealthController],
  providers: [
    { provide: APP_PIPE, useValue: new ValidationPipe({ transform: true, whitelist: true }) },
    { provide: APP_FILTER, useClass: KeywrightExceptionFilter },
  ],
})
export class AppModule implements NestModule {
  configure(consumer: MiddlewareConsumer) {
    consumer.apply(shopMiddleware).forRoutes('*');
  }
}
