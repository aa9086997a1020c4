/** Compiled, never run: each line holds, or is an expected error. */
import { distance, type Point, type Repository } from '../../src';

declare class Shop {
  id: number;
  name: string;
  status: 'open' | 'closed';
  total: number;
  visits: bigint;
  rating?: number;
  opened: Date;
  tags: string[];
  location: Point;
  owner?: { city: string };
}

declare const shops: Repository<Shop>;
declare const here: Point;
declare function is<T>(value: T): void;

export async function filters() {
  await shops.find({ where: { location: { near: here, within: 5 } }, search: 'tea' });
  await shops.count({ where: { location: { box: { south: 0, west: 0, north: 1, east: 1 } } } });
  await shops.find({ search: { text: 'te', prefix: true }, where: { NOT: { total: 1 } } });
  await shops.find({
    where: { AND: [{ name: { contains: 'a' } }, { tags: { hasEvery: ['a'] } }] },
  });
  await shops.deleteMany({ search: { phrase: 'green tea' } });
  is<number>(distance(here, here));
  // @ts-expect-error A distance needs a centre.
  await shops.find({ where: { location: { within: 5 } } });
  // @ts-expect-error A point has no equality.
  await shops.find({ where: { location: here } });
  // @ts-expect-error Only a point is near.
  await shops.find({ where: { total: { near: here } } });
  // @ts-expect-error Only text contains.
  await shops.find({ where: { total: { contains: '1' } } });
  // @ts-expect-error The elements are strings.
  await shops.find({ where: { tags: { hasEvery: [1] } } });
  // @ts-expect-error A search needs text.
  await shops.find({ search: { prefix: true } });
  // @ts-expect-error The fields inside NOT are checked too.
  await shops.find({ where: { NOT: { nope: 1 } } });

  const [items, total] = await shops.findAndCount({ select: ['name'], limit: 5 });
  is<[string, number]>([items[0].name, total]);
  // @ts-expect-error It was not selected.
  is(items[0].total);
}

export async function aggregates() {
  const [row] = await shops.aggregate({
    groupBy: ['status', 'owner.city', { field: 'opened', by: 'day', timeZone: 'Asia/Shanghai' }],
    sum: ['total', 'visits'],
    avg: ['total', 'rating'],
    max: ['name'],
  });
  is<{ status: 'open' | 'closed'; 'owner.city': string | null; opened: Date }>(row.group);
  is<[number, number, bigint]>([row.count, row.sum.total, row.sum.visits]);
  is<[number, string]>([row.avg.total, row.max.name]);
  // @ts-expect-error A group may have no rating.
  is<number>(row.avg.rating);
  // @ts-expect-error It was not asked for.
  is(row.min);
  const [all] = await shops.aggregate({ min: ['opened'] });
  // @ts-expect-error There may be no record.
  is<Date>(all.min.opened);
  // @ts-expect-error An enum has no sum.
  await shops.aggregate({ sum: ['status'] });
  // @ts-expect-error An array is no group.
  await shops.aggregate({ groupBy: ['tags'] });
  // @ts-expect-error Only a date has days.
  await shops.aggregate({ groupBy: [{ field: 'total', by: 'day' }] });
}
