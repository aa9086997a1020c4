import type { OrderLine } from './order.entity';

/** A price always loads with two digits after its point, so without the point it is in cents. */
export function totalOf(lines: OrderLine[]): string {
  let cents = 0n;
  for (const { price, quantity } of lines)
    cents += BigInt(price.replace('.', '')) * BigInt(quantity);
  return `${cents / 100n}.${String(cents % 100n).padStart(2, '0')}`;
}
