import {
  mapOf,
  oneOf,
  recordOf,
  setOf,
  UNSET,
  type Repository,
  type ValueObject,
  type ValueOf,
} from 'keywright';

class Card {
  last4!: string;
  fee?: number;
}
class Wallet {
  since!: Date;
}
class Stock {
  count!: number;
  note?: string;
}
class Product {
  id!: number;
  names!: Record<string, string>;
  counts!: Map<string, number>;
  tags!: Set<string>;
  stock?: Map<string, Stock>;
  payment!: Card | Wallet;
  history!: (Card | Wallet)[];
}

declare const products: Repository<Product>;
declare const language: string;
declare function is<T>(value: T): void;

export async function writes() {
  await products.insert({ counts: new Map([['a', 1]]), tags: new Set(['a']), payment: new Card() });
  await products.insert({ counts: { a: 1 }, tags: ['a'], payment: { card: { last4: '1' } } });
  await products.update(1, { 'names.de': 'Tee', 'names.a.b': UNSET, 'counts.a': 1 });
  await products.update(1, { [`names.${language}`]: 'Tee' });
  await products.update(1, { 'stock.a': { count: 1 }, 'stock.b.count': 2, 'stock.c': UNSET });
  await products.update(1, { 'payment.card.last4': '1', 'payment.fee': 1 });
  is<number>(await products.increment(1, `counts.${language}`));
  is<number>(await products.increment(1, 'stock.a.count'));
  is<number>(await products.increment(1, 'payment.card.fee'));

  // @ts-expect-error An entry has the map's type.
  await products.update(1, { 'names.de': 1 });
  // @ts-expect-error So has each entry of a whole map.
  await products.insert({ counts: { a: 'x' } });
  // @ts-expect-error A required field of an entry cannot be removed.
  await products.update(1, { 'stock.a.count': UNSET });
  // @ts-expect-error A set is written whole.
  await products.update(1, { 'tags.size': 1 });
  // @ts-expect-error A member's field has its type.
  await products.update(1, { 'payment.card.last4': 1 });
  // @ts-expect-error A set is not a number.
  await products.increment(1, 'tags');
}

class PaymentDto {
  card?: Card;
  wallet?: Wallet;
}

export async function unionsFromDtos(payment: PaymentDto, wrong: { last4: number }) {
  await products.insert({ payment, history: [payment] });
  await products.update(1, { payment });
  await products.update(1, { payment: { ...payment } });

  // @ts-expect-error A named member's field has its type.
  await products.update(1, { payment: { card: { last4: 1 } } });
  // @ts-expect-error No member has this field.
  await products.update(1, { payment: { last5: '1' } });
  // @ts-expect-error An object with a member's field is checked as that member.
  await products.update(1, { payment: wrong });
  // @ts-expect-error An array is no member.
  await products.update(1, { payment: [payment] });
  // @ts-expect-error Nor is a date.
  await products.update(1, { payment: new Date() });
  // @ts-expect-error Nor is a member's name.
  await products.update(1, { payment: 'card' });
}

export async function queries() {
  await products.find({ where: { 'names.de': { startsWith: 'T' }, tags: { has: 'a' } } });
  await products.find({ where: { 'stock.a.count': { gt: 1 }, 'stock.b': null } });
  await products.find({ where: { 'payment.card': { not: null }, 'payment.card.last4': '1' } });
  await products.find({ where: { 'history.card.last4': { has: '1' } } });
  await products.find({ where: { [`names.${language}`]: 'Tee' } });
  await products.find({ orderBy: { 'counts.a': 'desc', 'stock.a.count': 'asc' } });

  // @ts-expect-error An entry has the map's type.
  await products.find({ where: { 'counts.a': 'x' } });
  // @ts-expect-error A set is filtered with `has`.
  await products.find({ where: { tags: 'a' } });
  // @ts-expect-error No field of a member is a boolean.
  await products.find({ where: { 'payment.wallet.since': true } });
}

export const type = mapOf(recordOf(setOf(oneOf({ card: () => Card, wallet: Wallet }))));
declare const value: ValueOf<typeof type>;
is<Map<string, Record<string, Set<Card | Wallet>>>>(value);
// @ts-expect-error A member is a class.
oneOf({ card: 'json' });

class Money {
  constructor(readonly cents: number) {}
}
class Transfer {
  fee!: ValueObject<Money>;
  reference!: string;
}
class Invoice {
  id!: number;
  payment!: Transfer | Wallet;
  transfers!: Map<string, Transfer>;
}
declare const invoices: Repository<Invoice>;

export async function valueObjects() {
  is<Money>(await invoices.increment(1, 'payment.transfer.fee', new Money(1)));
  is<Money>(await invoices.increment(1, 'transfers.a.fee', new Money(1)));
  const [{ sum }] = await invoices.aggregate({ sum: ['payment.transfer.fee'] });
  is<Money>(sum['payment.transfer.fee']);

  // @ts-expect-error The step of a value object is one too.
  await invoices.increment(1, 'transfers.a.fee', 1);
  // @ts-expect-error Text is no value object.
  await invoices.increment(1, 'payment.transfer.reference', new Money(1));
}
