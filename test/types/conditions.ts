/** Compiled, never run: each line holds, or is an expected error. */
import type { BoundError, Repository } from '../../src';

declare class Order {
  id: number;
  status: 'new' | 'paid';
  total: number;
  address?: { city: string };
}

declare const orders: Repository<Order>;
declare function is<T>(value: T): void;

export async function conditions(order: Order) {
  await orders.update(1, { status: 'paid' }, { if: { status: 'new' }, ttl: 60 });
  await orders.update(1, (one) => one.total++, { if: { OR: [{ 'address.city': 'Graz' }] } });
  await orders.increment(1, 'total', -1, { if: { total: { gt: 0 } } });
  await orders.delete(order, { if: { address: null } });
  // @ts-expect-error No such status.
  await orders.update(1, { total: 1 }, { if: { status: 'lost' } });
  // @ts-expect-error No such field.
  await orders.delete(1, { if: { state: 'new' } });
  // @ts-expect-error A delete has no ttl.
  await orders.delete(1, { ttl: 1 });
  // @ts-expect-error An insert has no condition.
  await orders.insert({ id: 1 }, { if: { status: 'new' } });
}

export function generic<T extends { status: string }>(repository: Repository<T>) {
  return repository.delete('1', { if: { status: 'new' } });
}

export function bounds({ field, side }: BoundError) {
  is<string>(field);
  is<'min' | 'max'>(side);
}
