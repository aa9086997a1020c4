/** Set algebra in pages: one set is scanned, and each page is looked up in the others. */
import { MAX_ARGUMENTS } from '../engine/commit/call';
import { listOf, type Reads } from './core/reads';

/** The members of one set that are in all of the others (`wanted`), or in none of them. */
async function* sift(
  reads: Reads,
  key: string,
  others: readonly string[],
  wanted: boolean,
): AsyncGenerator<string[]> {
  for await (const page of reads.scan<string>('sscan', key)) {
    for (let start = 0; start < page.length; start += MAX_ARGUMENTS) {
      const members = page.slice(start, start + MAX_ARGUMENTS);
      const replies = await Promise.all(
        others.map((one) => reads.call('smismember', one, members)),
      );
      const found = replies.map((reply) => listOf(reply));
      yield members.filter((_, at) => found.every((one) => Number(one[at]) > 0 === wanted));
    }
  }
}

export async function* intersect(reads: Reads, keys: readonly string[]): AsyncGenerator<string[]> {
  const sizes = (await Promise.all(keys.map((key) => reads.call('scard', key)))).map(Number);
  const smallest = keys[sizes.indexOf(Math.min(...sizes))];
  yield* sift(
    reads,
    smallest,
    keys.filter((key) => key !== smallest),
    true,
  );
}

export function subtract(reads: Reads, keys: readonly string[]): AsyncGenerator<string[]> {
  return sift(reads, keys[0], keys.slice(1), false);
}

/** Each member comes with the first set that has it, so none need be remembered. */
export async function* unite(reads: Reads, keys: readonly string[]): AsyncGenerator<string[]> {
  for (const [at, key] of keys.entries()) yield* sift(reads, key, keys.slice(0, at), false);
}

/** Every page of each set in turn, so a member may come once for each. */
export async function* chain(reads: Reads, keys: readonly string[]): AsyncGenerator<string[]> {
  for (const key of keys) yield* reads.scan<string>('sscan', key);
}
