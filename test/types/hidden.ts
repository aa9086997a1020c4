/** Compiled, never run: each line holds, or is an expected error. */
import { Field, PrimaryKey, type Repository } from '../../src';

declare class User {
  id: number;
  name: string;
  hash?: string;
  cards: { label: string; token?: string }[];
}

declare const users: Repository<User>;
declare function is<T>(value: T): void;

export async function selects() {
  const user = await users.findByIdOrFail(1, { select: ['hash', 'cards.token'] });
  is<(string | undefined)[]>([user.hash, user.cards[0].token]);
  // @ts-expect-error It was not selected.
  is<unknown>(user.name);
  const [found] = await users.find({ select: ['name', 'cards.token'] });
  is<string>(found.name + found.cards[0].label);
  // @ts-expect-error No such field.
  await users.find({ select: ['card.token'] });
}

Field({ hidden: true });
// @ts-expect-error It is a boolean.
Field({ hidden: 'yes' });
// @ts-expect-error An id is always returned.
PrimaryKey({ hidden: true });
