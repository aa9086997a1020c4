import { Field } from 'keywright';
import { sandbox } from '../support/store';

export class Product {
  @Field({ type: String, tag: 1 }) name;
  @Field({ type: BigInt, tag: 2 }) cents;
  @Field({ type: [String], tag: 3 }) tags = [];
}

/** A store with no entities, in a sandbox. */
export async function openStore(topology = 'standalone', options = {}) {
  const box = await sandbox(topology);
  return { ...box, store: (await box.open([], options)) as any };
}

export const range = (length) => Array.from({ length }, (_, at) => at);

export const ascending = (numbers) => numbers.toSorted((a, b) => a - b);

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** A promise with its `resolve` on it. */
export function latch() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}

export const named = (name) => ({ name });
