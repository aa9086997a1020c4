/** Compiled, never run: each line holds, or is an expected error. */
import { NotFoundError } from '../../src';
import type { ChangeEvent, Decimal, Id, Identifier, Repository, ValueObject } from '../../src';

declare function is<T>(value: T): void;

declare class Plain {
  id: number;
  total: string;
  count: number;
  status: 'open' | 'paid';
}

declare class Marked {
  id: number;
  name: string;
  total: Decimal;
  fees?: { tax: Decimal | null };
}

declare const plain: Repository<Plain>;
declare const marked: Repository<Marked>;

export async function decimals() {
  await marked.insert({ id: 1, total: '1.50', fees: { tax: null } });
  await marked.find({ where: { total: { gte: '1' } }, orderBy: { 'fees.tax': 'asc' } });
  is<string>(await plain.increment(1, 'total', '0.10'));
  is<string>(await marked.increment(1, 'fees.tax', '0.10'));
  const [row] = await marked.aggregate({ sum: ['total'], avg: ['fees.tax'] });
  is<[string, string | null]>([row.sum.total, row.avg['fees.tax']]);
  const [both] = await plain.aggregate({ sum: ['total', 'count'] });
  is<[string, number]>([both.sum.total, both.sum.count]);
  // @ts-expect-error A decimal is text.
  await marked.update(1, { total: 1.5 });
  // @ts-expect-error So is its step.
  await marked.increment(1, 'total', 0.1);
  // @ts-expect-error A number's step is not.
  await plain.increment(1, 'count', '1');
  // @ts-expect-error The class marks its decimals, and this is none.
  await marked.increment(1, 'name', '1');
  // @ts-expect-error Nor has it a sum.
  await marked.aggregate({ sum: ['name'] });
  // @ts-expect-error An enum is no decimal.
  await plain.increment(1, 'status', '1');
}

declare class Money {
  cents: number;
}

declare class Mail {
  private address: string;
}

declare class Cart {
  id: number;
  price: ValueObject<Money>;
  tips: ValueObject<Money>[];
  box?: { fee: ValueObject<Money> | null };
  mail: Mail;
  size: { width: number };
}

declare const carts: Repository<Cart>;
declare const money: Money;
declare const mail: Mail;

export async function valueObjects() {
  const cart = await carts.insert({ id: 1, price: money, tips: [money], box: { fee: null }, mail });
  cart.price = money;
  await carts.update(1, { 'box.fee': money });
  await carts.find({ where: { price: { gte: money }, tips: { has: money }, 'box.fee': money } });
  await carts.find({ where: { mail: { in: [mail], startsWith: 'a' } }, orderBy: { price: 'asc' } });
  await carts.find({ where: { mail } });
  is<Money>(await carts.increment(1, 'price', money));
  const [row] = await carts.aggregate({ groupBy: ['mail'], sum: ['price'], max: ['price'] });
  is<[Mail, Money, Money]>([row.group.mail, row.sum.price, row.max.price]);
  // @ts-expect-error A value object is written whole.
  await carts.update(1, { price: {} });
  // @ts-expect-error So is one in an array.
  await carts.insert({ id: 1, tips: [{}] });
  // @ts-expect-error A path cannot reach inside one.
  await carts.update(1, { 'price.cents': 1 });
  // @ts-expect-error Nor can a filter.
  await carts.find({ where: { 'price.cents': 1 } });
  // @ts-expect-error Nor one on an array.
  await carts.find({ where: { 'tips.cents': { has: 1 } } });
  // @ts-expect-error A filter takes the object, not what is stored.
  await carts.find({ where: { price: 100 } });
  // @ts-expect-error So does a step.
  await carts.increment(1, 'price', 100);
  // @ts-expect-error Plain nested data is no value.
  await carts.find({ where: { size: { width: 1 } } });
}

declare class Link {
  postId: Identifier<number>;
  tag: Identifier<string>;
  rank: number;
}

declare class BareLink {
  postId: number;
  tag: string;
}

declare const links: Repository<Link>;
declare const bareLinks: Repository<BareLink>;

export async function compositeKeys(event: ChangeEvent<Link>, error: unknown) {
  await links.update({ postId: 1, tag: 'a' }, { rank: 1 });
  await links.findByIds([{ postId: '1', tag: 'a' }]);
  await bareLinks.findById({ postId: 1, tag: 'a' });
  const [found] = await links.find({ where: { postId: 1 }, select: ['rank'] });
  is<[number, string]>([found.postId, found.tag]);
  if (event.kind !== 'gap') await links.findById(event.id);
  if (event.kind !== 'gap') is<string>(event.id.tag);
  if (error instanceof NotFoundError) is<Id>(error.id);
  // @ts-expect-error An id has every field of the key.
  await links.findById({ postId: 1 });
  // @ts-expect-error It has no other.
  await links.exists({ postId: 1, tag: 'a', rank: 1 });
  // @ts-expect-error Each value has its field's type.
  await bareLinks.findById({ postId: 1, tag: 2 });
  // @ts-expect-error A class with an `id` and no marker has a plain id.
  await plain.findById({ id: 1 });
}

export async function anyEntity<T extends object>(all: Repository<T>, event: ChangeEvent<T>) {
  await all.findById('a');
  if (event.kind !== 'gap') is<Id>(event.id);
}
