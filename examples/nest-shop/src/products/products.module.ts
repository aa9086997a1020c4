import { Module } from '@nestjs/common';
import { KeywrightModule } from 'keywright/nestjs';
import { UsersModule } from '../users/users.module';
import { ProductViews } from './product-views';
import { Product } from './product.entity';
import { ProductsController } from './products.controller';

@Module({
  imports: [KeywrightModule.forFeature([Product, ProductViews]), UsersModule],
  controllers: [ProductsController],
})
export class ProductsModule {}
