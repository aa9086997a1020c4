/** Chooses where a page is split. */
import { ReadKind, type Read, type Reader } from '../../engine/read/reader';
import { membersOf } from './directory';
import type { IndexPage } from './page';

/** How full a page is left when later members are expected beyond it. The rest is for late ones. */
const RISING_FILL = 0.95;
/** The most that a page is filled when members are expected all over its range. */
const EVEN_FILL = 0.75;
/** About the most members that one split copies into listpacks, where each costs a search from the start. */
const MAX_COPIED = 400;

export interface LeafCuts {
  /** The first member of each new page but the first, in order. */
  readonly cuts: string[];
  /** Whether the first page is copied too, and so can become a listpack. */
  readonly copyAll: boolean;
  /** About how many members the split copies. */
  readonly copied: number;
}

interface CutSettings {
  readonly reader: Reader;
  readonly pageSize: number;
  readonly compact: boolean;
}

/** Every `step`th position below `size`, from `step`. */
function multiples(step: number, size: number): number[] {
  return Array.from({ length: Math.ceil(size / step) - 1 }, (_, i) => (i + 1) * step);
}

/** The positions at which to cut a page. One that grows at its end leaves full pages behind. */
export function cutRanks(size: number, limit: number, rising: boolean): number[] {
  if (size <= limit) return [];
  const even = Math.ceil(size / Math.ceil(size / (limit * EVEN_FILL)));
  return multiples(Math.max(rising ? Math.floor(limit * RISING_FILL) : even, 2), size);
}

function readRank({ key }: IndexPage, rank: number): Read {
  return { name: 'ZRANGE', keys: [key], args: [String(rank), String(rank)], kind: ReadKind.page };
}

function readNext({ key }: IndexPage, member: string): Read {
  const args = [`(${member}`, '+', 'LIMIT', '0', '1'];
  return { name: 'ZRANGEBYLEX', keys: [key], args, kind: ReadKind.page };
}

/** Where to cut a leaf of about `size` members, so that `incoming` fit too. Undefined if it is gone. */
export async function chooseCuts(
  { reader, pageSize, compact }: CutSettings,
  leaf: IndexPage,
  size: number,
  incoming: readonly string[],
): Promise<LeafCuts | undefined> {
  const { risingEnd } = leaf;
  const makesRoom = incoming.length > 0;
  const step = Math.min(pageSize, 2000);
  const all = makesRoom
    ? multiples(step, size)
    : cutRanks(size, pageSize, leaf.last || risingEnd !== undefined);
  // A large leaf gives up its last pages, and what remains of it is split next.
  const last = all.filter((rank) => size - rank <= Math.max(MAX_COPIED, pageSize));
  const inSteps = compact && !makesRoom && last.length < all.length;
  const ranks = inSteps ? last : all;
  const reads = ranks.map((rank) => readRank(leaf, rank));
  // Members also rise inside an index: the ids of one value, or the dates of one tenant. Cutting off
  // what follows such a run lets it fill its pages, where even cuts would leave each half empty.
  const endsRun = risingEnd !== undefined && !makesRoom && !inSteps;
  if (endsRun) reads.push(readNext(leaf, risingEnd));
  const replies = await reader.text(reads);
  if (replies.includes(false)) return undefined;

  let cuts = replies.flatMap((reply) => membersOf(reply)!);
  const [afterRun] = endsRun ? membersOf(replies.at(-1))! : [];
  if (afterRun !== undefined) cuts = cuts.filter((cut) => cut <= afterRun);
  const sorted = incoming.toSorted();
  cuts.push(...multiples(step, sorted.length).map((i) => sorted[i]));
  return {
    cuts: [...new Set(cuts)].sort(),
    copyAll: compact && !inSteps,
    copied: inSteps ? size - ranks[0] : size,
  };
}
