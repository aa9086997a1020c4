/** Compiled, never run: classes and functions over a type parameter. */
import { UNSET } from 'keywright';
import type {
  Defaulted,
  Identifier,
  IdOf,
  InsertData,
  OrderBy,
  Page,
  Patch,
  Query,
  Related,
  Repository,
  Transaction,
  Class,
  Where,
} from 'keywright';

declare function is<T>(...values: T[]): void;

interface Owned {
  id: number;
  tenantId: string;
  visits: number;
  note?: string;
  address?: { city: string };
  owner?: Related<{ name: string }>;
}

export class Base<T extends Owned> {
  constructor(readonly all: Repository<T>) {}

  async reads(tenantId: string, where: Where<T>, orderBy: OrderBy<T>, query: Query<T>) {
    const { all } = this;
    is<T[]>(
      await all.find({ where: { tenantId } }),
      await all.find({ where: { visits: { gt: 1 }, 'address.city': 'a', OR: [{ note: null }] } }),
      await all.find({ where: { ...where, tenantId }, orderBy }),
      await all.find({ where: { tenantId, OR: [where] }, orderBy: { visits: 'desc' } }),
      await all.find({ ...query, where: { ...query.where, tenantId } }),
    );
    is<Page<T>>(await all.findPage({ where: { tenantId }, limit: 1 }));
    is<T | null>(await all.findOne({ where: { tenantId } }), await all.findById(1));
    is<number>(await all.count({ where: { tenantId } }));
    for await (const one of all.iterate({ where: { tenantId } })) is<T>(one);
    const [partial] = await all.find({ select: ['id', 'tenantId'] });
    is<[number, string]>([partial.id, partial.tenantId]);
    is<string | undefined>((await all.findByIdOrFail(1, { include: ['owner'] })).owner?.name);
    await all.explain({ where: { tenantId }, select: ['visits'] });

    // @ts-expect-error The field was not selected.
    is(partial.visits);
    // @ts-expect-error There is no such field.
    await all.find({ where: { tenantId, typo: 1 } });
    // @ts-expect-error The value has the wrong type.
    await all.find({ where: { tenantId: 1 } });
    // @ts-expect-error A number has no prefix.
    await all.count({ where: { visits: { startsWith: '1' } } });
    // @ts-expect-error A relation is no field.
    await all.count({ where: { owner: null } });
    // @ts-expect-error There is no such field.
    await all.find({ orderBy: { typo: 'asc' } });
    // @ts-expect-error There is no such direction.
    await all.find({ orderBy: { visits: 'up' } });
    // @ts-expect-error There is no such field.
    await all.find({ select: ['typo'] });
    // @ts-expect-error It is no relation.
    await all.find({ include: ['address'] });
  }

  async writes(tenantId: string, one: T, data: InsertData<T>, patch: Patch<T>, id: IdOf<T>) {
    const { all } = this;
    is<T>(
      await all.insert({ id: 1, tenantId }),
      await all.insert({ ...data, tenantId }),
      await all.insert(one),
      await all.upsert({ ...data, tenantId }),
      await all.update(id, { tenantId, note: UNSET, 'address.city': 'a' }),
      await all.update(id, (entity) => is<T>(entity)),
      (await all.findOrInsert({ where: { tenantId } }, { visits: 1 })).entity,
      await all.update(one.id, { ...patch, tenantId }),
      await all.update(1, (entity) => (entity.visits += 1)),
      await all.save(one),
    );
    await all.insertMany([data, { ...data, tenantId }]);
    await all.updateMany({ where: { tenantId } }, { visits: 0, note: UNSET, 'address.city': 'a' });
    await all.deleteMany({ where: { tenantId } });
    is<number>(await all.increment(id, 'visits', 2));

    // @ts-expect-error There is no such field.
    await all.insert({ tenantId, typo: 1 });
    // @ts-expect-error The value has the wrong type.
    await all.insert({ tenantId: 1 });
    // @ts-expect-error There is no such field.
    await all.update(id, { tenantId, typo: 1 });
    // @ts-expect-error The value has the wrong type.
    await all.update(id, { visits: 'a' });
    // @ts-expect-error A required field cannot be removed.
    await all.update(id, { tenantId: UNSET });
    // @ts-expect-error A string cannot be incremented.
    await all.increment(id, 'tenantId');
  }

  create(tenantId: string, data: Omit<InsertData<T>, 'tenantId'>) {
    return this.all.insert({ ...data, tenantId });
  }

  move(tx: Transaction, target: Class<T>, tenantId: string) {
    return tx.repository(target).update(1, { tenantId });
  }
}

export async function unconstrained<T extends object>(all: Repository<T>, data: InsertData<T>) {
  await all.insert(data);
  await all.update('a', (entity) => is<T>(entity));
  // @ts-expect-error No field is known.
  await all.find({ where: { name: 'a' } });
  // @ts-expect-error No field is known.
  await all.find({ orderBy: { name: 'asc' } });
  // @ts-expect-error No field is known.
  await all.update('a', { name: 'a' });
  // @ts-expect-error No field is known.
  await all.insert({ name: 'a' });
}

declare class Invoice {
  id: Defaulted<Identifier<number>>;
  tenantId: string;
  visits: Defaulted<number>;
  total: number;
  counts: Defaulted<Record<string, number>>;
  labels: Record<string, string>;
}

export async function subclass(invoices: Base<Invoice>, counts: Record<string, number>) {
  const invoice = await invoices.create('a', { total: 1, labels: {} });
  invoice.counts = counts;
  is<number[]>(Object.values(invoice.counts));
  is<Record<string, number>>(invoice.counts);
  await invoices.all.find({ where: { total: { gt: 1 }, labels: null }, select: ['labels'] });
  // @ts-expect-error An index signature is no marker, so the field is required.
  await invoices.create('a', { total: 1 });
}
