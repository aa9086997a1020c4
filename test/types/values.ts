/** Compiled, never run: each line holds, or is an expected error. */
import type { Decimal, Repository } from '../../src';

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
