/**
 * The history in a stored schema. Its ancestors tell whether Redis has lost an entry, and the epochs
 * of its declarations tell which of two entries changed one last. Epochs follow the clock, even across
 * a flush. Release 0.1.0 copies these fields into the entries that it stores, and adds nothing.
 */
import { declarationsOf, type Declaring } from './declarations';

/** An epoch that this release stored is a range of its own. A wider range hides the epochs in it. */
type EpochRange = readonly [first: number, last: number];

export interface History {
  /** The epochs of this entry and its ancestors, in order. */
  readonly ancestors?: readonly EpochRange[];
  /** The epoch at which each declaration was stored. */
  readonly declaredAt?: Readonly<Record<string, number>>;
  /** The epoch at which each former declaration was dropped. */
  readonly droppedAt?: Readonly<Record<string, number>> | undefined;
}

export interface Revision extends History, Declaring {
  readonly epoch: number;
}

/** Beyond this, the oldest ranges are joined into one. */
const MAX_RANGES = 32;
/** Beyond this, the oldest drops are forgotten. */
const MAX_DROPS = 32;

/** The recorded ranges, and one for whatever release 0.1.0 has stored since. */
function rangesOf({ ancestors = [], epoch }: Revision): readonly EpochRange[] {
  const recorded = ancestors.at(-1)?.[1] ?? 0;
  return recorded < epoch ? [...ancestors, [recorded + 1, epoch]] : ancestors;
}

/** The epoch of an entry's oldest recorded ancestor. */
export function firstEpoch(entry: Revision): number {
  return rangesOf(entry)[0][1];
}

/** Whether an entry is `earlier`, or was made from it. */
export function descendsFrom(entry: Revision, earlier: Revision): boolean {
  const ranges = rangesOf(entry);
  if (!ranges.some(([first, last]) => first <= earlier.epoch && earlier.epoch <= last))
    return false;
  // A range of release 0.1.0 can span a lost epoch, so the last recorded one must be listed too.
  const recorded = earlier.ancestors?.at(-1)?.[1];
  if (recorded === undefined) return true;
  const wasJoined =
    ranges.length >= MAX_RANGES && ranges[0][0] <= recorded && recorded <= ranges[0][1];
  return wasJoined || ranges.some(([, last]) => last === recorded);
}

/** The last change to a declaration. It has no text if it was a drop. */
export interface Change {
  readonly text?: string;
  readonly epoch: number;
}

/** The last change to each present or former declaration of an entry, by key. */
export function changesOf(entry: Revision): Map<string, Change> {
  const { declaredAt = {}, droppedAt = {} } = entry;
  const changes = new Map<string, Change>();
  // Release 0.1.0 records no epochs, so what it dropped or declared counts from the entry's own.
  for (const key of Object.keys(declaredAt)) changes.set(key, { epoch: entry.epoch });
  for (const [key, epoch] of Object.entries(droppedAt)) changes.set(key, { epoch });
  for (const [key, text] of declarationsOf(entry)) {
    changes.set(key, { text, epoch: declaredAt[key] ?? entry.epoch });
  }
  return changes;
}

function ancestorsOf(epoch: number, parents: readonly Revision[]): EpochRange[] {
  const unique = new Map(parents.flatMap(rangesOf).map((range) => [range.join(), range]));
  const ancestors = [...unique.values()].sort((a, b) => a[1] - b[1]);
  ancestors.push([epoch, epoch]);
  const oldest = ancestors.splice(0, Math.max(1, ancestors.length - MAX_RANGES + 1));
  return [[Math.min(...oldest.map(([first]) => first)), oldest.at(-1)![1]], ...ancestors];
}

/** The history of a new entry that is made from `parents`. Its epoch is above theirs. */
export function historyOf(entry: Declaring, epoch: number, parents: readonly Revision[]): History {
  const declared = declarationsOf(entry);
  const inherited = parents.map(changesOf);
  // A change that a parent made keeps its epoch, so restoring it does not make it newer.
  const dated = (key: string): [string, number] => {
    const epochs = inherited.flatMap((changes) => {
      const change = changes.get(key);
      return change && change.text === declared.get(key) ? change.epoch : [];
    });
    return [key, epochs.length > 0 ? Math.max(...epochs) : epoch];
  };
  const drops = [...new Set(inherited.flatMap((changes) => [...changes.keys()]))]
    .filter((key) => !declared.has(key))
    .map(dated)
    .sort((a, b) => a[1] - b[1]);
  return {
    ancestors: ancestorsOf(epoch, parents),
    declaredAt: Object.fromEntries(Array.from(declared.keys(), dated)),
    droppedAt: drops.length > 0 ? Object.fromEntries(drops.slice(-MAX_DROPS)) : undefined,
  };
}
