/** Checks everything of an entity that its keys lead to. */
import { cellName } from '../../engine/commit/plan';
import { ID_INDEX } from '../../indexes/kinds/ordered';
import type { Shard } from '../../records/partition';
import type { Census } from './census';
import { suspectClaimKey, suspectMissingClaims } from './claims';
import { checkNotes, suspectDeadlines } from './deadlines';
import type { Inspection, Sighting, Suspicion } from './inspection';
import { suspectMissingMembers, type Loaded } from './members';
import { DAMAGED, loadEach, recordType, typeOf } from './probe';

async function suspectDamaged({ layout }: Inspection, id: string): Promise<Suspicion<string>[]> {
  const shard = layout.shardOf(id);
  const { key } = shard.keys.record(id);
  const kind = (await typeOf(shard, key)) === recordType(layout) ? 'corrupt-record' : 'wrong-type';
  return [{ item: id, sighting: { kind, id, key } }];
}

async function suspectRecords(inspection: Inspection, ids: string[]): Promise<Suspicion<string>[]> {
  const { layout } = inspection;
  const suspects: Promise<Suspicion<string>[]>[] = [];
  const byShard = new Map<Shard, Loaded[]>();
  (await loadEach(layout, ids)).forEach((stored, i) => {
    const id = ids[i];
    if (!stored) return;
    if (stored === DAMAGED || String(stored.row[layout.at.id]) !== id) {
      return suspects.push(suspectDamaged(inspection, id));
    }
    const shard = layout.shardOf(id);
    if (!byShard.get(shard)?.push({ id, stored })) byShard.set(shard, [{ id, stored }]);
  });
  for (const [shard, records] of byShard) {
    suspects.push(
      suspectMissingClaims(inspection, records),
      suspectDeadlines(inspection, shard, records),
      ...inspection.ordered.map((name) =>
        suspectMissingMembers(inspection, inspection.tree(shard, name), records),
      ),
    );
  }
  return (await Promise.all(suspects)).flat();
}

export async function checkCensus(inspection: Inspection, census: Census): Promise<void> {
  const { layout } = inspection;
  const certain = (sighting: Sighting) => [{ item: sighting.key, sighting }];
  await inspection.examine(census.strays, (keys) =>
    Promise.resolve(keys.flatMap((key) => certain({ kind: 'stray-key', key }))),
  );
  for (const { key, shard, index } of census.mistyped) {
    await inspection.examine([key], async () =>
      index
        ? suspectClaimKey(inspection.layout, shard, index, key, key)
        : certain({ kind: 'wrong-type', key }),
    );
  }
  await Promise.all([
    inspection.examine(census.records, (ids) => suspectRecords(inspection, ids)),
    checkNotes(inspection, census.notes),
  ]);
  for (const { cell } of census.claims) inspection.claims.found.add(cellName(cell));
  for (const id of census.records) {
    if (!inspection.isComparable(inspection.tree(layout.shardOf(id), ID_INDEX)))
      inspection.unlisted++;
  }
}
