/** Sets of values as ranges of their keys. A value's key is its index part, closed by END. */
import type { Range } from '../indexes/btree/directory';
import { END, NULL_PART, PAST_END, TOP } from '../indexes/member';

export interface ValueRange extends Range {
  /** Set if the range holds a single value, whose key is `min`. */
  readonly point?: true;
  /** That value in row form, if it is known and not null. */
  readonly value?: unknown;
}

/** Sorted ranges that do not overlap. */
export type ValueRanges = readonly ValueRange[];

export const NOT_NULL: ValueRanges = [{ min: END, max: TOP }];

export function point(part: string, value?: unknown): ValueRange {
  return { min: part + END, max: part + PAST_END, point: true, value };
}

export const NULL_KEY = NULL_PART + END;

/** Sorts single-value ranges in place, and drops duplicates. */
export function distinct(points: ValueRange[]): ValueRanges {
  const sorted = points.sort((a, b) => (a.min < b.min ? -1 : 1));
  return sorted.filter((range, i) => i === 0 || range.min !== sorted[i - 1].min);
}

export function intersect(a: ValueRanges, b: ValueRanges): ValueRanges {
  const both: ValueRange[] = [];
  for (let i = 0, j = 0; i < a.length && j < b.length;) {
    const min = a[i].min > b[j].min ? a[i].min : b[j].min;
    const max = a[i].max < b[j].max ? a[i].max : b[j].max;
    if (min < max) both.push(a[i].point ? a[i] : b[j].point ? b[j] : { min, max });
    if (a[i].max < b[j].max) i++;
    else j++;
  }
  return both;
}

export function complement(ranges: ValueRanges): ValueRanges {
  const edges = [NULL_KEY, ...ranges.flatMap(({ min, max }) => [min, max]), TOP];
  const gaps: ValueRange[] = [];
  for (let i = 0; i < edges.length; i += 2) {
    if (edges[i] < edges[i + 1]) gaps.push({ min: edges[i], max: edges[i + 1] });
  }
  return gaps;
}

export function contains(ranges: ValueRanges, key: string): boolean {
  let low = 0;
  let high = ranges.length - 1;
  while (low <= high) {
    const middle = (low + high) >> 1;
    if (key < ranges[middle].min) high = middle - 1;
    else if (key >= ranges[middle].max) low = middle + 1;
    else return true;
  }
  return false;
}
