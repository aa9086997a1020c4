import {
  entityPattern,
  leadingHashtag,
  parseEntityKey,
  type ParsedKey,
  type ScanTarget,
} from '../engine/keys/parse';
import type { Layout } from '../records/layout';
import type { Partition } from '../records/partition';
import { scanKeys } from '../redis/scan';

/** A key of an entity that a scan found. */
export interface ScannedKey extends ParsedKey {
  readonly key: string;
  readonly partition: Partition;
}

/** An entity's keys, or those of one kind, a SCAN step at a time. A key may come twice. */
export async function* scanEntity(
  { context, entry, partitions }: Layout,
  target: ScanTarget = 'all',
): AsyncGenerator<ScannedKey[]> {
  const byHashtag = new Map(partitions.all.map((partition) => [partition.hashtag, partition]));
  const pattern = entityPattern(context.keyspace, entry.schema, target);
  for await (const keys of scanKeys(context.connection, pattern)) {
    const found: ScannedKey[] = [];
    for (const key of keys) {
      const partition = byHashtag.get(leadingHashtag(key));
      if (!partition || !key.startsWith(partition.keys.base)) continue;
      const parsed = parseEntityKey(partition.keys.base, key);
      if (target === 'all' || parsed.kind === target) found.push({ key, partition, ...parsed });
    }
    if (found.length > 0) yield found;
  }
}
