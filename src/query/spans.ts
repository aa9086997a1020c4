/** Sets of values as ranges of their keys. A value's key is its index part, closed by END. */
import type { Range } from '../indexes/btree/btree';
import { END, NULL_PART, PAST_END, TOP } from '../indexes/member';

export interface Span extends Range {
  /** It holds one value, whose key is `min`. */
  readonly point?: true;
  /** That value in row form, if it is known and not null. */
  readonly value?: unknown;
}

/** Spans in order, none overlapping another. */
export type Spans = readonly Span[];

export const NOT_NULL: Spans = [{ min: END, max: TOP }];

export function point(part: string, value?: unknown): Span {
  return { min: part + END, max: part + PAST_END, point: true, value };
}

export const NULL_KEY = NULL_PART + END;

/** Points in any order, and with repeats, as spans. */
export function distinct(points: Span[]): Spans {
  const sorted = points.sort((a, b) => (a.min < b.min ? -1 : 1));
  return sorted.filter((span, i) => i === 0 || span.min !== sorted[i - 1].min);
}

export function intersect(a: Spans, b: Spans): Spans {
  const both: Span[] = [];
  for (let i = 0, j = 0; i < a.length && j < b.length;) {
    const min = a[i].min > b[j].min ? a[i].min : b[j].min;
    const max = a[i].max < b[j].max ? a[i].max : b[j].max;
    if (min < max) both.push(a[i].point ? a[i] : b[j].point ? b[j] : { min, max });
    if (a[i].max < b[j].max) i++;
    else j++;
  }
  return both;
}

export function complement(spans: Spans): Spans {
  const edges = [NULL_KEY, ...spans.flatMap(({ min, max }) => [min, max]), TOP];
  const gaps: Span[] = [];
  for (let i = 0; i < edges.length; i += 2) {
    if (edges[i] < edges[i + 1]) gaps.push({ min: edges[i], max: edges[i + 1] });
  }
  return gaps;
}

export function contains(spans: Spans, key: string): boolean {
  let low = 0;
  let high = spans.length - 1;
  while (low <= high) {
    const middle = (low + high) >> 1;
    if (key < spans[middle].min) high = middle - 1;
    else if (key >= spans[middle].max) low = middle + 1;
    else return true;
  }
  return false;
}
