/** Compiled, never run: each line holds, or is an expected error. */
import { Entity, Field, PartitionKey, PrimaryKey, Store } from '../../src';
import type {
  AcrossRepository,
  CurrentScope,
  Defaulted,
  Identifier,
  Repository,
  Scope,
  ScopeKey,
} from '../../src';

@Entity('plain')
class Plain {
  @PartitionKey tenantId!: string;
  @PrimaryKey id!: number;
  @Field() total!: number;
}

@Entity('marked')
class Marked {
  @PartitionKey({ type: 'int' }) team!: Defaulted<number>;
  @PrimaryKey({ type: String }) code!: Identifier<string>;
  @Field() total!: number;
}

export class Wrong {
  // @ts-expect-error Every record has a tenant.
  @PartitionKey({ optional: true }) tenantId?: string;
}

declare const store: Store;
declare const scope: Scope;
declare function is<T>(...values: T[]): void;

is<Scope>(store.scope('acme'), store.scope(7), store.scope(7n));
is<ScopeKey>(scope.key);
// @ts-expect-error A scope needs a key.
store.scope(undefined as string | undefined);
// @ts-expect-error An object is no key.
store.scope({ id: 'acme' });
// @ts-expect-error A scope cannot be moved to another tenant.
scope.key = 'other';
// @ts-expect-error A scope leads to no other tenant.
is(scope.acrossScopes);

is<CurrentScope>(
  () => 'acme' as string | undefined,
  () => 7 as number | null,
);
// @ts-expect-error The key is needed at once.
void Store.open({ redis: '', currentScope: async () => 'acme' });
// @ts-expect-error The option is a function.
void Store.open({ redis: '', currentScope: 'acme' });

export async function scoped() {
  const [plain, marked] = [scope.repository(Plain), scope.repository(Marked)];
  is<Repository<Plain>>(plain, store.repository(Plain));
  is<string>((await plain.insert({ id: 1, total: 5 })).tenantId);
  const stored = await marked.insert({ code: 'a', total: 5 });
  is<Scope>(store.scope(stored.team));
  await marked.insertMany([
    { code: 'b', total: 5 },
    { code: 'c', total: 5, team: 7 },
  ]);
  await marked.upsert({ code: 'a', total: 6 });
  await marked.replace({ code: 'a', total: 6 });
  await marked.findOrInsert({ where: { code: 'a' } }, { total: 6 });
  is<Marked>(
    await scope.transaction((tx) => tx.repository(Marked).insert({ code: 'd', total: 5 })),
  );
  // @ts-expect-error The other required fields are still demanded.
  await marked.insert({ code: 'a' });
  // @ts-expect-error The key is a number.
  await marked.insert({ code: 'a', total: 5, team: 'acme' });
  // @ts-expect-error The tenant is no part of the id.
  await plain.findById({ tenantId: 'acme', id: 1 });
}

export async function across() {
  const all: AcrossRepository<Marked> = store.acrossScopes().repository(Marked);
  is<Marked[]>(await all.find({ where: { team: { in: [7, 8] } }, orderBy: { total: 'desc' } }));
  is<number>(await all.count(), (await all.findOneOrFail({ select: ['team'] })).team);
  for await (const one of all.iterate()) is<Scope>(store.scope(one.team));
  is<AcrossRepository<Marked>>(scope.repository(Marked));
  // @ts-expect-error There is no such field.
  await all.find({ where: { typo: 1 } });
  // @ts-expect-error An id names a record only within a tenant.
  await all.findById('a');
  // @ts-expect-error Writes need a scope.
  await all.insert({ team: 7, code: 'a', total: 5 });
  // @ts-expect-error Bulk writes need a scope too.
  await all.deleteMany({ where: { total: 0 } });
  // @ts-expect-error A transaction needs a scope.
  is(store.acrossScopes().transaction);
  // @ts-expect-error It cannot stand in for a whole repository.
  is<Repository<Marked>>(all);
}

export function generic<T extends { total: number }>(all: AcrossRepository<T>): Promise<T[]> {
  return all.find({ where: { total: { gt: 0 } }, orderBy: { total: 'asc' } });
}
