/** The reads of index entries that running a plan and explaining it share. */
import type { RecordSet } from '../records/record-set';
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
export function countMembers(set: RecordSet, scan: IndexScan, enough?: number): Promise<number> {
  const sizes = set.trees(scan.index.name).map((tree) => tree.count(scan.ranges, enough));
  if (sizes.length === 1) return sizes[0];
  return Promise.all(sizes).then((all) => all.reduce((sum, size) => sum + size));
}

/** Counts what a deferred node asks for and plans it again, until the planner needs nothing more. */
export async function resolveDeferred(
  set: RecordSet,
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
    const size = await countMembers(set, scan, enough);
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
  set: RecordSet,
  { unique, values }: IndexLookup,
): Promise<string[]> {
  if (!unique) return values.map((text) => set.id(text));
  if (values.length === 1) {
    const holder = await set.claim(unique, values[0]).read();
    return holder && set.has(holder.owner) ? [holder.owner] : [];
  }
  const holders = await Promise.all(values.map((value) => set.claim(unique, value).read()));
  return [...new Set(holders.flatMap((holder) => holder?.owner ?? []))].filter((id) => set.has(id));
}

/** All the members of an atomic scan. Undefined if its fallback must run. */
export async function readAtomicScan(set: RecordSet, { scan }: AtomicScan) {
  const members = await readAtomically(set, scan, MAX_SNAPSHOT);
  return members && members.length < MAX_SNAPSHOT ? members : undefined;
}

/** The first `count` members for a snapshot node. Undefined if its fallback must run. */
export async function readSnapshot(set: RecordSet, { scan, search }: SnapshotNode, count: number) {
  const members = await readAtomically(set, scan, Math.min(count, MAX_SNAPSHOT));
  return members?.length === MAX_SNAPSHOT && search.limit > MAX_SNAPSHOT ? undefined : members;
}

/** A scan's first members, read atomically in each partition. Undefined if they fill too many pages. */
async function readAtomically(set: RecordSet, scan: IndexScan, limit: number) {
  const parts = await Promise.all(
    set.trees(scan.index.name).map((tree) => tree.snapshot(scan.ranges, limit)),
  );
  if (parts.includes(undefined)) return undefined;
  return parts.length === 1 ? parts[0] : (parts as string[][]).flat().sort().slice(0, limit);
}
