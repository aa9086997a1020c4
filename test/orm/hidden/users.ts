import { inspect } from 'node:util';
import { Entity, Field, Index, PrimaryKey } from 'keywright';

export class Profile {
  @Field({ tag: 1 }) city: string;
  @Field({ tag: 2, hidden: true, optional: true }) ssn?: string;
}

export class Card {
  @Field({ tag: 1 }) label: string;
  @Field({ tag: 2, hidden: true, optional: true }) token?: string;
}

export function defineUser(options = {}) {
  @Entity('user', options)
  @Index(['team', 'pin'])
  class User {
    @PrimaryKey({ tag: 1 }) id: number;
    @Index({ unique: true }) @Field({ tag: 2 }) name: string;
    @Field({ tag: 3 }) team: string = 'a';
    @Field({ tag: 4, hidden: true }) hash?: string;
    @Field({ tag: 5, hidden: true }) pin?: string = 'SECRET default';
    @Index() @Field({ tag: 6, hidden: true, optional: true }) reset?: string;
    @Field({ tag: 7, type: () => Profile, optional: true }) profile?: Profile;
    @Field({ tag: 8, type: () => Profile, optional: true }) former?: Profile;
    @Field({ tag: 9, type: [() => Card] }) cards: Card[] = [];
  }
  return User;
}

export const data = (id = 1) => ({
  id,
  name: `u${id}`,
  team: 'a',
  hash: 'SECRET hash',
  pin: `SECRET pin ${id}`,
  reset: `SECRET reset ${id}`,
  profile: { city: 'Graz', ssn: 'SECRET ssn' },
  cards: [
    { label: 'visa', token: 'SECRET 1' },
    { label: 'amex', token: 'SECRET 2' },
  ],
});

const ALL = ['name', 'team', 'hash', 'pin', 'reset', 'profile.ssn', 'former.ssn', 'cards.token'];

/** A record with every hidden field. */
export const whole = (users, id = 1) => users.findById(id, { select: ALL, fresh: true });

const shown = (value) => inspect(value, { depth: 20, showHidden: true, getters: true });

export function expectNoSecret(value) {
  expect(shown(value)).not.toContain('SECRET');
}

/** As `expectNoSecret`, and no hidden property is there either, not even as `undefined`. */
export function expectConcealed(value) {
  expect(shown(value)).not.toMatch(/SECRET|\b(hash|pin|reset|ssn|token)\b/);
}

export const failure = (call: Promise<unknown>) =>
  call.then(
    () => Promise.reject(new Error('It did not fail.')),
    (error) => error,
  );
