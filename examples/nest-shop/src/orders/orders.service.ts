import { ConflictException, Injectable } from '@nestjs/common';
import { Repository, Store } from 'keywright';
import { InjectRepository } from 'keywright/nestjs';
import { Paging } from '../paging.dto';
import { Product } from '../products/product.entity';
import { Basket } from './basket.dto';
import { Order, OrderLine } from './order.entity';

@Injectable()
export class OrdersService {
  constructor(
    private readonly store: Store,
    @InjectRepository(Order) private readonly orders: Repository<Order>,
    @InjectRepository(Product) private readonly products: Repository<Product>,
  ) {}

  /** Takes the current shop's stock and stores the order, or does neither. */
  place(userId: number, basket: Basket): Promise<Order> {
    return this.store.transaction(async () => {
      const lines: OrderLine[] = [];
      for (const { productId, quantity } of basket.lines) {
        const { stock, cents } = await this.products.findByIdOrFail(productId);
        if (stock < quantity) throw new ConflictException(`Product ${productId} is out of stock.`);
        await this.products.increment(productId, 'stock', -quantity);
        lines.push({ productId, quantity, cents });
      }
      const totalCents = lines.reduce((sum, { quantity, cents }) => sum + quantity * cents, 0);
      return this.orders.insert({ userId, lines, totalCents });
    });
  }

  /** A user's orders, newest first. */
  list(userId: number, { limit, cursor }: Paging) {
    return this.orders.findPage({ where: { userId }, orderBy: { placed: 'desc' }, limit, cursor });
  }
}
