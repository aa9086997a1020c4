/**
 * Queries on the fields of a composite key. A member holds such an id as one part, so conditions on
 * its leading fields become ranges of that part, and an order by them becomes the order by id.
 */
import { END, KEY_SEPARATOR, PAST_END, PAST_KEY_SEPARATOR } from '../indexes/member';
import { compositeText } from '../records/composite-key';
import { conditionOn, type Branch, type Condition } from './condition';
import type { Order } from './order';
import type { Column } from './query-schema';
import type { ValueRange, ValueRanges } from './ranges';

/** The ranges of ids that hold just the records which meet the `used` conditions. */
export interface KeyRanges {
  readonly used: readonly Condition[];
  /** One that holds a single id has its text as `value`. */
  readonly ranges: ValueRanges;
}

/** An edge of a field's range, where other fields of the id follow it. */
const beforeRest = (edge: string) =>
  edge.endsWith(PAST_END) ? edge.slice(0, -1) + PAST_KEY_SEPARATOR : edge;

/** What a branch says of a key's leading fields. A later field counts only within `most` ranges. */
export function keyRanges(
  key: readonly Column[],
  branch: Branch,
  most: number,
): KeyRanges | undefined {
  const used: Condition[] = [];
  let ranges: ValueRange[] = [];
  let heads: { prefix: string; values: unknown[] }[] = [{ prefix: '', values: [] }];
  for (const column of key) {
    const condition = conditionOn(branch, column);
    if (!condition || (used.length > 0 && heads.length * condition.ranges.length > most)) break;
    const isLast = used.push(condition) === key.length;
    ranges = heads.flatMap(({ prefix, values }) =>
      condition.ranges.map(({ min, max, value }) => {
        if (!isLast) return { min: prefix + beforeRest(min), max: prefix + beforeRest(max) };
        const id = value === undefined ? value : compositeText([...values, value]);
        return { min: prefix + min, max: prefix + max, value: id };
      }),
    );
    if (isLast || condition.ranges.some(({ value }) => value === undefined)) break;
    heads = heads.flatMap(({ prefix, values }) =>
      condition.ranges.map(({ min, value }) => ({
        prefix: prefix + min.slice(0, -END.length) + KEY_SEPARATOR,
        values: [...values, value],
      })),
    );
  }
  return used.length > 0 ? { used, ranges } : undefined;
}

/** Drops the key fields just before the id, where the id gives the same order. An index then serves it. */
export function withoutKeyFields(
  key: readonly Column[],
  order: Order,
  branches: readonly Branch[],
): Order {
  const id = order.at(-1)!;
  const varies = (column: Column) => {
    const ranges = branches.length === 1 ? conditionOn(branches[0], column)?.ranges : undefined;
    return ranges?.length !== 1 || !ranges[0].point;
  };
  const varying = key.filter(varies).map(({ path }) => path.name);
  const tail = order.findLastIndex(({ path }) => path.field.role !== 'id') + 1;
  for (let from = tail; from < order.length - 1; from++) {
    const follows = order
      .slice(from, -1)
      .filter(varies)
      .every(
        ({ path, descending }, at) => path.name === varying[at] && descending === id.descending,
      );
    if (follows) return [...order.slice(0, from), id];
  }
  return order;
}
