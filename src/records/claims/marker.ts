/**
 * A partition's marker names the primary on which the entity's claims were last whole. A primary is
 * known by its replication id, which a restart or a promotion replaces. Redis also replaces it when
 * a first replica attaches or the replication backlog expires, so the marker names the term too.
 */
import type { Call } from '../../engine/commit/call';
import { markerKey } from '../../engine/keys/claim-keys';
import { parseInfo } from '../../redis/info';
import { Script } from '../../redis/script';
import type { Partition } from '../partition';

/** Stands for the primary in a marker that a store wrote without the right to run INFO. */
export const UNKNOWN_PRIMARY = 'unknown';

export interface Marker {
  /** The token of the last repair, which gives it to every partition. */
  readonly repair: string;
  /** Unset until that repair has finished. */
  readonly primary: string | undefined;
  readonly term: string | undefined;
  /** Whether that repair is running, or its store died. */
  readonly running: boolean;
}

/** The texts of a marker. A running repair counts its heartbeats, to show that it is alive. */
export const markerText = {
  running: (repair: string, heartbeats: number) => `${repair} running ${heartbeats}`,
  stopped: (repair: string) => `${repair} stopped`,
  whole: (repair: string, { primary = UNKNOWN_PRIMARY, term = '' }: Probe) =>
    `${repair} whole ${primary} ${term}`,
};

function parseMarker(text: string): Marker {
  const [repair, state, primary, term] = text.split(' ');
  return {
    repair,
    primary: state === 'whole' ? primary : undefined,
    term,
    running: state === 'running',
  };
}

/** A partition's marker and its primary, as they were at one instant. */
export interface Probe {
  readonly partition: Partition;
  readonly text: string | null;
  readonly marker: Marker | undefined;
  readonly fence: string | null;
  /** Unset if the store may not run INFO. */
  readonly primary: string | undefined;
  /**
   * The server's run id and, on a Cluster, its config epoch, which each promotion raises. Unset if
   * either cannot be read.
   */
  readonly term: string | undefined;
  /** The primary that this one replaced, for as long as Redis remembers that. */
  readonly predecessor: string | undefined;
  /** The connection that answered. */
  readonly connection: unknown;
  /** The connection that would answer now. */
  readonly route: () => unknown;
}

const probeScript = new Script(`
-- KEYS     a partition's marker and fence
-- ARGV[1]  'cluster' on a Cluster
-- Replies  {marker, fence, INFO and CLUSTER INFO}; the last lacks whatever is denied
local function ask(...)
  local text = redis.pcall(...)
  return type(text) == 'string' and text or ''
end
local info = ask('INFO', 'replication') .. ask('INFO', 'server')
if ARGV[1] == 'cluster' then info = info .. ask('CLUSTER', 'INFO') end
local texts = redis.call('MGET', KEYS[1], KEYS[2])
return {texts[1], texts[2], info}
`);

export async function probe(partition: Partition): Promise<Probe> {
  const key = markerKey(partition.keys);
  const { connection: redis } = partition.context;
  const route = redis.driver.routeOf(key);
  const { cluster } = redis.driver;
  const args = ['', '2', key, partition.keys.fence, cluster ? 'cluster' : 'single'];
  for (;;) {
    const connection = route();
    const reply = await redis.evaluate(probeScript, [...args], false);
    if (connection !== route()) continue;
    const [text, fence, report] = reply as [string | null, string | null, string];
    const marker = text ? parseMarker(text) : undefined;
    const info = parseInfo(report);
    const primary = info.get('master_replid');
    const predecessor = info.get('master_replid2')?.replace(/^0+$/, '') || undefined;
    const [run, epoch] = [info.get('run_id'), cluster ? info.get('cluster_my_epoch') : '0'];
    const term = run && epoch ? `${run}.${epoch}` : undefined;
    return { partition, text, marker, fence, primary, term, predecessor, connection, route };
  }
}

/** For a guard: the replication id of whichever primary runs the plan. */
export function readPrimary(key: string): Call {
  return { name: 'INFO', key, args: ['replication', 'master_replid'] };
}
