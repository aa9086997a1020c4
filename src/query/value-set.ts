/** The values that a filter on one field allows. */
import { END, partOf, TOP } from '../indexes/member';
import { fold } from '../schema/codec/sortable-text';
import type { RowTest } from './condition';
import type { Column } from './query-schema';
import { complement, contains, intersect, NULL_KEY, type ValueRanges } from './ranges';

/** A test of a row value, which may be null or unset. */
export interface ValueTest extends Pick<RowTest, 'name' | 'mayPass' | 'near'> {
  passes(value: unknown): boolean;
}

/** The values in some ranges that also pass a test, if there is one. */
export interface ValueSet {
  readonly ranges: ValueRanges;
  readonly test?: ValueTest;
  /** False if the ranges are all values, and only the test says anything. */
  readonly narrows?: boolean;
}

const ANY_VALUE: ValueRanges = [{ min: NULL_KEY, max: TOP }];

export function hasValue({ ranges, test }: ValueSet, { path, folded }: Column, value: unknown) {
  return contains(ranges, partOf(path.type, value, folded) + END) && (test?.passes(value) ?? true);
}

export function both(a: ValueSet, b: ValueSet): ValueSet {
  const [one, other] = [a.test, b.test];
  const test =
    one && other
      ? {
          name: JSON.stringify([one.name, other.name]),
          passes: (value: unknown) => one.passes(value) && other.passes(value),
          mayPass: (part: string) =>
            one.mayPass?.(part) !== false && other.mayPass?.(part) !== false,
          near: one.near ?? other.near,
        }
      : (one ?? other);
  return {
    ranges: intersect(a.ranges, b.ranges),
    test,
    narrows: a.narrows !== false || b.narrows !== false,
  };
}

export function not(values: ValueSet, column: Column): ValueSet {
  const { ranges, test } = values;
  if (!test) return { ranges: complement(ranges) };
  const name = JSON.stringify(['not', test.name, ranges.map(({ min, max }) => [min, max])]);
  const passes = (value: unknown) => !hasValue(values, column, value);
  return { ranges: ANY_VALUE, test: { name, passes }, narrows: false };
}

export function substring(
  operator: 'contains' | 'endsWith',
  given: string,
  folded: boolean,
): ValueSet {
  // Lower case has two sigmas, and which one a letter becomes depends on what follows it.
  const plain = (text: string) => (folded ? fold(text).replaceAll('ς', 'σ') : text);
  const wanted = plain(given);
  const method = operator === 'contains' ? 'includes' : 'endsWith';
  const passes = (value: unknown) => typeof value === 'string' && plain(value)[method](wanted);
  return { ranges: ANY_VALUE, test: { name: `${operator} ${wanted}`, passes }, narrows: false };
}
