import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Injectable, Param, Post } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { Entity, Field, PrimaryKey, Store } from 'keywright';
import { defineStructure, InjectRepository, InjectStructure } from 'keywright/nestjs';
import { KeywrightExceptionFilter, KeywrightModule } from 'keywright/nestjs';
import { range } from '../support/shop';
import { topologies } from '../support/servers';
import { sandbox } from '../support/store';
import { serve } from './app';
import { request } from './request';

describe.each(topologies)('on %s', (topology) => {
  test.each(['hash', 'protobuf'] as const)(
    'services that call each other share a transaction under concurrent requests: %s',
    async (storage) => {
      @Entity('product', { group: 'sales', storage })
      class Product {
        @PrimaryKey({ tag: 1 }) id: number;
        @Field({ tag: 2, type: 'int', min: 0 }) stock: number;
      }
      @Entity('order', { group: 'sales', storage })
      class Order {
        @PrimaryKey({ tag: 1 }) id: number;
      }
      @Entity('customer', { storage })
      class Customer {
        @PrimaryKey({ tag: 1 }) id: number;
      }
      const Sold = defineStructure((store) => store.counter('sold', { group: 'sales' }));
      const Visits = defineStructure((store) => store.counter('visits'));

      @Injectable()
      class StockService {
        constructor(
          private readonly store: Store,
          @InjectRepository(Product) private readonly products,
          @InjectStructure(Sold) private readonly sold,
        ) {}

        async take() {
          await this.sold.increment(1);
          await this.store.transaction(() => this.products.increment(1, 'stock', -1));
        }
      }

      @Controller()
      class ShopController {
        constructor(
          private readonly store: Store,
          private readonly stock: StockService,
          @InjectRepository(Order) private readonly orders,
          @InjectRepository(Customer) private readonly customers,
          @InjectStructure(Visits) private readonly visits,
        ) {}

        @Post('orders/:id')
        order(@Param('id') id: string) {
          return this.store.transaction(async () => {
            await this.customers.findByIdOrFail(1);
            await this.orders.insert({ id: Number(id) });
            await sleep(1);
            await this.stock.take();
            if (Number(id) % 5 === 0) await this.customers.findByIdOrFail(2);
          });
        }

        @Post('visits')
        visit() {
          return this.visits.increment(1);
        }
      }

      const { client, prefix } = await sandbox(topology);
      const { app, url } = await serve({
        imports: [
          KeywrightModule.forRoot({ redis: client, prefix }),
          KeywrightModule.forFeature([Product, Order, Customer, Sold, Visits]),
        ],
        controllers: [ShopController],
        providers: [StockService, { provide: APP_FILTER, useClass: KeywrightExceptionFilter }],
      });
      const store = app.get(Store);
      await store.repository(Product).insert({ id: 1, stock: 25 });
      await store.repository(Customer).insert({ id: 1 });

      const order = async (id) => {
        const sent = [request(url, `POST /orders/${id}`), request(url, 'POST /visits')];
        return (await Promise.all(sent))[0].status;
      };
      const statuses = await Promise.all(range(40).map(order));
      const accepted = range(40).filter((id) => statuses[id] === 201);
      const stored = await store.repository(Order).find({ orderBy: { id: 'asc' } });
      expect(stored.map(({ id }) => id)).toEqual(accepted);
      expect([accepted.length, accepted.some((id) => id % 5 === 0)]).toEqual([25, false]);
      expect(statuses.filter((status) => ![201, 400, 404].includes(status))).toEqual([]);
      expect([
        (await store.repository(Product).findById(1)).stock,
        await store.counter('sold', { group: 'sales' }).get(1),
        await store.counter('visits').get(1),
      ]).toEqual([0, 25, 40]);
    },
  );
});
