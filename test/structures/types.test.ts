import { compilePage } from '../docs/compile';

const CODE = `
import { Field, Store } from 'keywright';

class Product {
  @Field({ type: String }) name!: string;
}
enum Size { Small, Large }
declare const store: Store;
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Expected>(): <Actual>(value: Actual, ...same: Same<Actual, Expected> extends true ? [] : [never]) => void;

is<unknown>()(await store.cache('c', { ttl: 5 }).get(1));
is<{ a: 1 } | null>()(await store.cache<{ a: 1 }>('c').get(1));
is<Product | null>()(await store.cache('c', { type: () => Product }).get(1));
is<Product[] | null>()(await store.cache('c', { type: [Product] }).get(1));
is<Date>()(await store.cache('c', { type: Date }).getOrLoad(1, () => new Date()));
is<Date | null>()(await store.cache('c', { type: Date }).getOrLoad(1, () => null));
is<Map<string, number>>()(await store.map('m', { type: 'int' }).entries(1));
is<bigint[][]>()(await store.list('l', { type: [BigInt] }).range(1));
is<Buffer>()((await store.queue('q', { type: Buffer }).take(1))!.value);
is<string[]>()(await store.set('s').members(1));
export const sizes: Size[] = await store.set('s', { type: Size }).members(1);
await store.set('s', { type: Size }).add(1, Size.Large);
is<number>()((await store.leaderboard('b', { type: Number }).top(1))[0].member);

is<number | null>()(await store.map<number>('m', { type: 'int' }).get(1, 'f'));
is<string | null>()(await store.cache<string>('c', { type: String }).get(1));
is<string[]>()(await store.set<string>('s').members(1));
is<number[]>()(await store.set<number>('s', { type: 'int' }).members(1));
is<number[]>()(await store.set('s', { type: 'int' }).members(1));
is<string>()((await store.leaderboard('b', { period: 'day' }).top(1))[0].member);

// @ts-expect-error members that are not strings need a type
store.set<number>('s');
// @ts-expect-error a type that is not the argument's
store.cache<string>('c', { type: 'int' });
// @ts-expect-error a wrong value
await store.map('m', { type: 'int' }).set(1, 'f', 'one');
// @ts-expect-error a wrong member
await store.uniqueCounter('u').add(1, 7);
// @ts-expect-error an unknown option
store.counter('c', { cap: 1 });

await store.transaction(async (tx) => {
  is<number>()(await tx.structure(store.counter('c')).increment(1));
  is<boolean>()(await tx.structure(store.set('s')).has(1, 'a'));
  await tx.structure(store.uniqueCounter('u')).add(1, 'a');
  await tx.structure(store.leaderboard('b')).set(1, 'a', 1);
  await tx.structure(await store.lock('l').acquire(1)).assertHeld();
  // @ts-expect-error a wrong value
  await tx.structure(store.list('l', { type: String })).push(1, 7);
  // @ts-expect-error a call that cannot be held back
  await tx.structure(store.list('l')).pop(1);
});
`;

test('types follow from the type option', () => {
  expect(compilePage('structure-types', CODE).errors).toEqual([]);
}, 60_000);
