import { LARGE, narrowest, sizeOf } from './access';
import type { Columns } from './columns';
import type { Branch } from './filter';
import type { Order } from './order';
import { covers, planGuide, planLookup, planScans, type Access, type Guide } from './planner';

/** How a query with an order is read: along indexes that give it, or by narrowing and sorting. */
export type Strategy =
  | { readonly sort: 'index' | 'ties'; readonly guides: readonly Guide[] }
  | { readonly sort: 'memory'; readonly accesses: readonly Access[] };

/** Up to this many records, sorting them all is as quick as any walk. */
const FEW = 64;

export async function inMemory(columns: Columns, branches: readonly Branch[]): Promise<Strategy> {
  const accesses = await Promise.all(branches.map(async (branch) => narrowest(columns, branch)));
  return { sort: 'memory', accesses };
}

/** Picks the cheaper way to the first `wanted` records. */
export function chooseStrategy(
  columns: Columns,
  branches: readonly Branch[],
  order: Order,
  wanted: number,
): Strategy | Promise<Strategy> {
  const guides: Guide[] = [];
  let narrowsMost = true;
  for (const branch of branches) {
    const guide = planGuide(columns, branch, order);
    if (!guide) return inMemory(columns, branches);
    guides.push(guide);
    narrowsMost &&=
      guide.scan.used.length === branch.length ||
      planScans(columns, branch).every((scan) => covers(guide.scan, scan));
    narrowsMost &&= !planLookup(columns, branch);
  }
  const walk: Strategy = { sort: guides.every((one) => one.complete) ? 'index' : 'ties', guides };
  return narrowsMost ? walk : cheaper(columns, branches, guides, wanted, walk);
}

async function cheaper(
  columns: Columns,
  branches: readonly Branch[],
  guides: readonly Guide[],
  wanted: number,
  walk: Strategy,
): Promise<Strategy> {
  const total = async (accesses: readonly Access[], enough: number) => {
    const sizes = accesses.map(async (access) =>
      access.kind === 'lookup' ? access.values.length : sizeOf(columns.layout, access, enough),
    );
    return (await Promise.all(sizes)).reduce((sum, size) => sum + size, 0);
  };
  const sorting = await inMemory(columns, branches);
  const narrow = await total(sorting.sort === 'memory' ? sorting.accesses : [], LARGE);
  if (narrow <= Math.max(FEW, Math.min(wanted, LARGE))) return sorting;
  // If matches are spread evenly, a walk meets one in every (walked / narrow) records.
  const breakEven = Math.max(narrow, (narrow * narrow) / wanted);
  const walked = await total(
    guides.map((guide) => guide.scan),
    Math.min(breakEven, LARGE * 10),
  );
  return walked <= breakEven ? walk : sorting;
}
