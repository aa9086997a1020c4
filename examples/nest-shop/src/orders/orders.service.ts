import { ConflictException, Injectable, NotFoundException } from '@nestjs/common';
import { Repository, Store } from 'keywright';
import { InjectRepository } from 'keywright/nestjs';
import { Paging } from '../paging.dto';
import { Product } from '../products/product.entity';
import { Basket } from './basket.dto';
import { Order, OrderLine } from './order.entity';
import { Payment } from './payment';
import { totalOf } from './total';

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
        const { stock, price } = await this.products.findByIdOrFail(productId);
        if (stock < quantity) throw new ConflictException(`Product ${productId} is out of stock.`);
        await this.products.increment(productId, 'stock', -quantity);
        lines.push({ productId, quantity, price });
      }
      return this.orders.insert({ userId, lines, total: totalOf(lines) });
    });
  }

  /** Of the calls that race to pay or cancel an order, one wins. The others are a `ConflictError`. */
  async pay(userId: number, id: string, payment: Payment): Promise<Order> {
    await this.checkOwner(userId, id);
    return this.orders.update(id, { status: 'paid', payment }, { if: { status: 'open' } });
  }

  /** Gives the stock back, also to a product that is off sale by now. */
  async cancel(userId: number, id: string): Promise<Order> {
    await this.checkOwner(userId, id);
    return this.store.transaction(async () => {
      const order = await this.orders.update(
        id,
        { status: 'cancelled' },
        { if: { status: 'open' } },
      );
      for (const { productId, quantity } of order.lines) {
        const product = await this.products.findByIdOrFail(productId, { withDeleted: true });
        product.stock += quantity;
        await this.products.save(product);
      }
      return order;
    });
  }

  /** A user's orders, newest first. */
  list(userId: number, { limit, cursor }: Paging) {
    return this.orders.findPage({ where: { userId }, orderBy: { placed: 'desc' }, limit, cursor });
  }

  private async checkOwner(userId: number, id: string) {
    const order = await this.orders.findById(id, { select: ['userId'] });
    if (order?.userId !== userId) throw new NotFoundException();
  }
}
