/** Reads what the planner's lookups and scans name. */
import { Claim } from '../records/claims/claim';
import type { Layout } from '../records/layout';
import type { Columns } from './columns';
import type { Branch } from './filter';
import { planLookup, planScan, planScans, type Access, type Lookup, type Scan } from './planner';

/** The most members that are read in one atomic step. */
export const MAX_SNAPSHOT = 10_000;
/** Sizes are compared only up to this. */
export const LARGE = 100_000;

/** How many members a scan has. It may stop once it has passed `enough`. */
export async function sizeOf(layout: Layout, scan: Scan, enough?: number): Promise<number> {
  const { partitions } = layout;
  if (partitions.all.length === 1)
    return partitions.all[0].tree(scan.index.name).count(scan.ranges, enough);
  const sizes = partitions.all.map((partition) =>
    partition.tree(scan.index.name).count(scan.ranges, enough),
  );
  return (await Promise.all(sizes)).reduce((sum, size) => sum + size);
}

/** The first members of a scan, each partition's from one instant. Undefined if it is too wide. */
export async function snapshotOf(layout: Layout, scan: Scan, limit: number) {
  const parts = await Promise.all(
    layout.partitions.all.map((partition) =>
      partition.tree(scan.index.name).snapshot(scan.ranges, limit),
    ),
  );
  if (parts.includes(undefined)) return undefined;
  return parts.length === 1 ? parts[0] : (parts as string[][]).flat().sort().slice(0, limit);
}

/** The ids that a lookup finds. Their records may be gone, or no longer match. */
export async function idsOf(layout: Layout, { unique, values }: Lookup): Promise<string[]> {
  if (!unique) return [...values];
  if (values.length === 1) {
    const holder = await new Claim(layout, unique, values[0]).read();
    return holder ? [holder.owner] : [];
  }
  const holders = await Promise.all(values.map((value) => new Claim(layout, unique, value).read()));
  return [...new Set(holders.flatMap((holder) => holder?.owner ?? []))];
}

/** The access that narrows a branch most. Where the planner cannot tell, the indexes are asked. */
export function narrowest(columns: Columns, branch: Branch): Access | Promise<Access> {
  const lookup = planLookup(columns, branch);
  if (lookup) return lookup;
  const scans = planScans(columns, branch);
  if (scans.length < 2) return scans[0] ?? planScan(columns.idIndex, branch);
  return Promise.all(scans.map((scan) => sizeOf(columns.layout, scan, LARGE))).then(
    (sizes) => scans[sizes.indexOf(Math.min(...sizes))],
  );
}
