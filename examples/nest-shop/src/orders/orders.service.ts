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
  ) {}

  /** Takes the stock and stores the order, or does neither. */
  place(userId: number, basket: Basket): Promise<Order> {
    return this.store.transaction(async (tx) => {
      const products = tx.repository(Product);
      const lines: OrderLine[] = [];
      for (const { productId, quantity } of basket.lines) {
        const { stock, cents } = await products.findByIdOrFail(productId);
        if (stock < quantity) throw new ConflictException(`Product ${productId} is out of stock.`);
        await products.increment(productId, 'stock', -quantity);
        lines.push({ productId, quantity, cents });
      }
      const totalCents = lines.reduce((sum, { quantity, cents }) => sum + quantity * cents, 0);
      return tx.repository(Order).insert({ userId, lines, totalCents });
    });
  }

  /** A user's orders, newest first. */
  list(userId: number, { limit, cursor }: Paging) {
    return this.orders.findPage({ where: { userId }, orderBy: { placed: 'desc' }, limit, cursor });
  }
}
