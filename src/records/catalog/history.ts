/**
 * The history in a stored schema, which tells a change that Redis lost from one that was undone on
 * purpose. Release 0.1.0 copies these fields into the entries that it stores, and adds nothing.
 */
import { definition } from '../../schema/reconcile';
import type { EntitySchema } from '../../schema/types';

/** A range of epochs. One that this release stored is a range of its own. */
type EpochRange = readonly [first: number, last: number];

export interface History {
  /** The epochs of this entry and its ancestors, in order. */
  readonly ancestors?: readonly EpochRange[];
  /** The epoch at which each declaration was stored. */
  readonly declaredAt?: Readonly<Record<string, number>>;
  /** The epoch at which each former declaration was dropped. Epochs follow the clock, even across a flush. */
  readonly droppedAt?: Readonly<Record<string, number>> | undefined;
}

export interface Revision extends History {
  readonly epoch: number;
  readonly schema: EntitySchema;
}

/** Beyond this, the oldest ranges are joined into one. */
const MAX_RANGES = 32;
/** Beyond this, the oldest drops are forgotten. */
const MAX_DROPS = 32;

/** The indexes, events and delete rules of a schema, each by a key, as text to compare. */
export function declarationsOf(schema: EntitySchema): Map<string, string> {
  const { indexes, events, relations = [], referencedBy = [] } = schema;
  const all = new Map<string, string>();
  for (const index of indexes) {
    if (index.state !== 'dropping') all.set(`index:${index.name}`, definition(index));
  }
  for (const { field, parent, onDelete } of relations) {
    all.set(`relation:${field}`, `${onDelete} ${parent}`);
  }
  for (const child of referencedBy) all.set(`child:${child}`, '');
  if (events !== undefined) all.set('events', JSON.stringify(events));
  return all;
}

/** An epoch at which an entry's declaration was in the stored schema. */
export function declaredAt(entry: Revision, key: string): number {
  return entry.declaredAt?.[key] ?? entry.epoch;
}

/** The recorded ranges, and one for whatever release 0.1.0 has stored since. */
function rangesOf({ ancestors = [], epoch }: Revision): readonly EpochRange[] {
  const recorded = ancestors.at(-1)?.[1] ?? 0;
  return recorded < epoch ? [...ancestors, [recorded + 1, epoch]] : ancestors;
}

/** Whether an epoch is among an entry's ancestors, as far as the ranges can tell. */
export function mayFollow(entry: Revision, epoch: number): boolean {
  return rangesOf(entry).some(([first, last]) => first <= epoch && epoch <= last);
}

/** Whether an entry's history names an epoch, or has been shortened where it would. */
export function follows(entry: Revision, epoch: number): boolean {
  const ranges = rangesOf(entry);
  const [first, last] = ranges[0];
  const joined = ranges.length >= MAX_RANGES && first <= epoch && epoch <= last;
  return joined || ranges.some((range) => range[1] === epoch);
}

/** Whether an entry is `earlier`, or was made from it. If not, Redis has lost `earlier`. */
export function descendsFrom(entry: Revision, earlier: Revision): boolean {
  const recorded = earlier.ancestors?.at(-1)?.[1];
  return mayFollow(entry, earlier.epoch) && (recorded === undefined || follows(entry, recorded));
}

/** The history of a new entry that is made from `parents`. Its epoch is above theirs. */
export function historyOf(
  schema: EntitySchema,
  epoch: number,
  parents: readonly Revision[],
): History {
  const unique = new Map(parents.flatMap(rangesOf).map((range) => [range.join(), range]));
  const ancestors = [...unique.values()].sort((a, b) => a[1] - b[1]);
  ancestors.push([epoch, epoch]);
  const oldest = ancestors.splice(0, Math.max(1, ancestors.length - MAX_RANGES + 1));
  ancestors.unshift([Math.min(...oldest.map(([first]) => first)), oldest.at(-1)![1]]);

  const inherited = parents.map((parent) => declarationsOf(parent.schema));
  const declared = declarationsOf(schema);
  const epochs = Array.from(declared, ([key, text]) => {
    const parent = parents.find((_, at) => inherited[at].get(key) === text);
    return [key, parent ? declaredAt(parent, key) : epoch] as const;
  });
  const dropped = new Map(
    inherited.flatMap((one) => Array.from(one.keys(), (key) => [key, epoch])),
  );
  for (const [key, at] of parents.flatMap(({ droppedAt = {} }) => Object.entries(droppedAt))) {
    dropped.set(key, at);
  }
  const drops = [...dropped].filter(([key]) => !declared.has(key)).sort((a, b) => a[1] - b[1]);
  return {
    ancestors,
    declaredAt: Object.fromEntries(epochs),
    droppedAt: drops.length > 0 ? Object.fromEntries(drops.slice(-MAX_DROPS)) : undefined,
  };
}
