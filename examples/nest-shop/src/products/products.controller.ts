import {
  Body,
  Controller,
  Delete,
  Get,
  HttpCode,
  NotFoundException,
  Param,
  Post,
  Query,
  UseGuards,
} from '@nestjs/common';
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
    return this.products.findPage({ orderBy: { price: 'asc' }, limit, cursor });
  }

  @Get(':id')
  async show(@Param('id') id: string) {
    const product = await this.products.findByIdOrFail(id);
    return { ...product, views: await this.views.increment(product.id) };
  }

  @Delete(':id')
  @HttpCode(204)
  @UseGuards(SessionGuard)
  async remove(@Param('id') id: string) {
    if (!(await this.products.softDelete(id))) throw new NotFoundException();
  }

  @Post(':id/restore')
  @HttpCode(204)
  @UseGuards(SessionGuard)
  async restore(@Param('id') id: string) {
    if (!(await this.products.restore(id))) throw new NotFoundException();
  }
}
