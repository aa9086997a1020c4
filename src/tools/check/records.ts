/** Checks everything of an entity that its keys lead to. */
import { locationName } from '../../engine/commit/location';
import { ID_INDEX } from '../../indexes/kinds/id';
import type { Partition } from '../../records/partition';
import type { Census } from './census';
import { suspectClaimKey, suspectMissingClaims } from './claims';
import { checkNotes, suspectDeadlines } from './deadlines';
import type { Inspection, Sighting, Suspicion } from './inspection';
import { suspectMissingMembers, type Loaded } from './members';
import { DAMAGED, loadEach, typeOf } from './probe';

async function suspectDamaged({ layout }: Inspection, id: string): Promise<Suspicion<string>[]> {
  const partition = layout.partitions.of(id);
  const { key } = partition.locate(id);
  const kind =
    (await typeOf(partition, key)) === layout.format.recordKeyType
      ? 'corrupt-record'
      : 'wrong-type';
  return [{ item: id, sighting: { kind, id, key } }];
}

async function suspectRecords(inspection: Inspection, ids: string[]): Promise<Suspicion<string>[]> {
  const { layout } = inspection;
  const suspects: Promise<Suspicion<string>[]>[] = [];
  const byPartition = new Map<Partition, Loaded[]>();
  (await loadEach(layout, ids)).forEach((stored, i) => {
    const id = ids[i];
    if (!stored) return;
    if (stored === DAMAGED || String(stored.row[layout.at.id]) !== id) {
      return suspects.push(suspectDamaged(inspection, id));
    }
    const partition = layout.partitions.of(id);
    if (!byPartition.get(partition)?.push({ id, stored }))
      byPartition.set(partition, [{ id, stored }]);
  });
  for (const [partition, records] of byPartition) {
    suspects.push(
      suspectMissingClaims(inspection, records),
      suspectDeadlines(inspection, partition, records),
      ...inspection.ordered.map((name) =>
        suspectMissingMembers(inspection, inspection.tree(partition, name), records),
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
  for (const { key, partition, index } of census.mistyped) {
    await inspection.examine([key], async () =>
      index
        ? suspectClaimKey(inspection.layout, partition, index, key, key)
        : certain({ kind: 'wrong-type', key }),
    );
  }
  await Promise.all([
    inspection.examine(census.records, (ids) => suspectRecords(inspection, ids)),
    checkNotes(inspection, census.notes),
  ]);
  for (const { location } of census.claims) inspection.claims.found.add(locationName(location));
  for (const id of census.records) {
    if (!inspection.isComparable(inspection.tree(layout.partitions.of(id), ID_INDEX)))
      inspection.unlisted++;
  }
}
