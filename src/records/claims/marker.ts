/**
 * A partition's marker names the primary on which the entity's claims were last whole. A primary is
 * known by its replication id, which a restart or a promotion replaces.
 */
import type { Call } from '../../engine/commit/call';
import { markerKey } from '../../engine/keys/claim-keys';
import { Script } from '../../redis/script';
import type { Partition } from '../partition';

/** Stands for the primary in a marker that a store wrote without the right to run INFO. */
export const UNKNOWN_PRIMARY = 'unknown';

export interface Marker {
  /** The token of the last repair, which gives it to every partition. */
  readonly repair: string;
  /** Unset until that repair has finished. */
  readonly primary: string | undefined;
  /** Whether that repair is running, or its store died. */
  readonly running: boolean;
}

/** The texts of a marker. A running repair counts its heartbeats, to show that it is alive. */
export const markerText = {
  running: (repair: string, heartbeats: number) => `${repair} running ${heartbeats}`,
  stopped: (repair: string) => `${repair} stopped`,
  whole: (repair: string, primary = UNKNOWN_PRIMARY) => `${repair} whole ${primary}`,
};

function parseMarker(text: string): Marker {
  const [repair, state, primary] = text.split(' ');
  return { repair, primary: state === 'whole' ? primary : undefined, running: state === 'running' };
}

/** A partition's marker and its primary, as they were at one instant. */
export interface Probe {
  readonly partition: Partition;
  readonly text: string | null;
  readonly marker: Marker | undefined;
  readonly fence: string | null;
  /** Unset if the store may not run INFO. */
  readonly primary: string | undefined;
  /** The primary that this one replaced. */
  readonly predecessor: string | undefined;
  /** The connection that answered. */
  readonly connection: unknown;
  /** The connection that would answer now. */
  readonly route: () => unknown;
}

const probeScript = new Script(`
-- KEYS     a partition's marker and fence
-- Replies  {marker, fence, INFO replication}; the last is empty where INFO is denied
local info = redis.pcall('INFO', 'replication')
local texts = redis.call('MGET', KEYS[1], KEYS[2])
return {texts[1], texts[2], type(info) == 'string' and info or ''}
`);

export async function probe(partition: Partition): Promise<Probe> {
  const key = markerKey(partition.keys);
  const { connection: redis } = partition.context;
  const route = redis.driver.routeOf(key);
  for (;;) {
    const connection = route();
    const reply = await redis.evaluate(probeScript, ['', '2', key, partition.keys.fence], false);
    if (connection !== route()) continue;
    const [text, fence, info] = reply as [string | null, string | null, string];
    const marker = text ? parseMarker(text) : undefined;
    const primary = /^master_replid:(\w+)/m.exec(info)?.[1];
    const predecessor = /^master_replid2:(\w+)/m.exec(info)?.[1];
    return { partition, text, marker, fence, primary, predecessor, connection, route };
  }
}

/** For a guard: the replication id of whichever primary runs the plan. */
export function readPrimary(key: string): Call {
  return { name: 'INFO', key, args: ['replication', 'master_replid'] };
}
