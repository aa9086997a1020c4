/** The reads of index entries that running a plan and explaining it share. */
import { Claim } from '../records/claims/claim';
import type { Layout } from '../records/layout';
import type { Branch } from './filter';
import {
  MAX_SNAPSHOT,
  type AtomicScan,
  type DeferredNode,
  type IndexLookup,
  type IndexScan,
  type PlanNode,
  type SizeRequest,
  type SnapshotNode,
} from './plan';
import { planSearch, type IndexSizes } from './planner';
import type { QuerySchema } from './query-schema';

/** Counts a scan's members. It may stop once it has passed `enough`. */
export function countMembers(layout: Layout, scan: IndexScan, enough?: number): Promise<number> {
  const { all } = layout.partitions;
  if (all.length === 1) return all[0].tree(scan.index.name).count(scan.ranges, enough);
  const sizes = all.map((partition) => partition.tree(scan.index.name).count(scan.ranges, enough));
  return Promise.all(sizes).then((all) => all.reduce((sum, size) => sum + size));
}

/** Counts what a deferred node asks for and plans it again, until the planner needs nothing more. */
export async function resolveDeferred(
  layout: Layout,
  schema: QuerySchema,
  deferred: DeferredNode,
): Promise<PlanNode> {
  const counted = new Map<Branch, (SizeRequest & { size: number })[]>();
  const sizes: IndexSizes = ({ branch, index }, enough) =>
    counted.get(branch)?.find((count) => {
      const isExact = count.size <= count.enough;
      return count.scan.index === index && (isExact || count.size > enough);
    })?.size;
  const count = async ({ scan, enough }: SizeRequest) => {
    const size = await countMembers(layout, scan, enough);
    counted.set(scan.branch, [...(counted.get(scan.branch) ?? []), { scan, enough, size }]);
  };
  let node: PlanNode = deferred;
  while (node.kind === 'deferred') {
    if (node.measure.length > 0) await Promise.all(node.measure.map(count));
    node = planSearch(schema, node.search, sizes);
  }
  return node;
}

/** The ids that a lookup finds. Their records may be gone, or no longer match. */
export async function lookUpIds(
  layout: Layout,
  { unique, values }: IndexLookup,
): Promise<string[]> {
  if (!unique) return [...values];
  if (values.length === 1) {
    const holder = await new Claim(layout, unique, values[0]).read();
    return holder ? [holder.owner] : [];
  }
  const holders = await Promise.all(values.map((value) => new Claim(layout, unique, value).read()));
  return [...new Set(holders.flatMap((holder) => holder?.owner ?? []))];
}

/** All the members of an atomic scan. Undefined if its fallback must run. */
export async function readAtomicScan(layout: Layout, { scan }: AtomicScan) {
  const members = await readAtomically(layout, scan, MAX_SNAPSHOT);
  return members && members.length < MAX_SNAPSHOT ? members : undefined;
}

/** The first `count` members for a snapshot node. Undefined if its fallback must run. */
export async function readSnapshot(layout: Layout, { scan, search }: SnapshotNode, count: number) {
  const members = await readAtomically(layout, scan, Math.min(count, MAX_SNAPSHOT));
  return members?.length === MAX_SNAPSHOT && search.limit > MAX_SNAPSHOT ? undefined : members;
}

/** A scan's first members, read atomically in each partition. Undefined if they fill too many pages. */
async function readAtomically(layout: Layout, scan: IndexScan, limit: number) {
  const parts = await Promise.all(
    layout.partitions.all.map((partition) =>
      partition.tree(scan.index.name).snapshot(scan.ranges, limit),
    ),
  );
  if (parts.includes(undefined)) return undefined;
  return parts.length === 1 ? parts[0] : (parts as string[][]).flat().sort().slice(0, limit);
}
