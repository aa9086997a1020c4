import { Body, Controller, Get, Param, Post, Query, UseGuards } from '@nestjs/common';
import { Repository } from 'keywright';
import { InjectRepository, InjectStructure } from 'keywright/nestjs';
import { Paging } from '../paging.dto';
import { SessionGuard } from '../users/session.guard';
import { ProductViews } from './product-views';
import { Product } from './product.entity';

@Controller('products')
export class ProductsController {
  constructor(
    @InjectRepository(Product) private readonly products: Repository<Product>,
    @InjectStructure(ProductViews) private readonly views: ProductViews,
  ) {}

  @Post()
  @UseGuards(SessionGuard)
  add(@Body() product: Product) {
    return this.products.insert(product);
  }

  @Get()
  list(@Query() { limit, cursor }: Paging) {
    return this.products.findPage({ orderBy: { cents: 'asc' }, limit, cursor });
  }

  @Get(':id')
  async show(@Param('id') id: string) {
    const product = await this.products.findByIdOrFail(id);
    return { ...product, views: await this.views.increment(product.id) };
  }
}
