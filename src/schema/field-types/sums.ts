import { LimitError } from '../../common/errors';
import { nameOf, type ValidationContext } from '../validation-context';
import type { Sum } from './scalar-type';

/** Adds doubles, and keeps what each addition rounds off, so that the order of records hardly matters. */
export function sumOfDoubles(): Sum<number> {
  let sum = 0;
  let lost = 0;
  const total = () => (Number.isFinite(sum) ? sum + lost : sum);
  return {
    add(value) {
      const next = sum + value;
      lost += Math.abs(sum) >= Math.abs(value) ? sum - next + value : value - next + sum;
      sum = next;
    },
    total,
    average: (count) => total() / count,
  };
}

/** Adds safe integers exactly. A bigint takes over whatever a number could not hold. */
export function sumOfIntegers(context: ValidationContext): Sum<number> {
  let sum = 0;
  let carried = 0n;
  const total = () => Number(carried + BigInt(sum));
  return {
    add(value) {
      if (Number.isSafeInteger(sum + value)) sum += value;
      else carried += BigInt(value);
    },
    total() {
      if (Number.isSafeInteger(total())) return total();
      throw new LimitError(
        `The sum of ${nameOf(context)} is past the safe integers; make the field a bigint.`,
      );
    },
    average: (count) => total() / count,
  };
}

export function sumOfBigints(): Sum<bigint> {
  let sum = 0n;
  return {
    add: (value) => void (sum += value),
    total: () => sum,
    average: (count) => Number(sum) / count,
  };
}
