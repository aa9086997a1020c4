import { isPageKey } from '../../engine/keys/parse';
import type { Connection } from '../../redis/connection';
import { reachOf } from '../../redis/eviction';
import { readInfo } from '../../redis/info';
import { KeyInspector } from './key-inspector';
import { MappedKeys } from './mapped-keys';
import { PatternTree, type Pattern } from './pattern-tree';
import { BreachCollector, checkKey, type Breach, type Finding } from './rules';
import {
  checkCommands,
  checkEviction,
  checkSkew,
  evicts,
  HashtagVote,
  type ServerSummary,
} from './servers';

export interface AuditOptions {
  /** A SCAN pattern. By default every key is read. */
  match?: string;
  /** Redis is a cache, so every key needs a deadline. A server that evicts counts as one anyway. */
  cache?: boolean;
  /** Called for every breach. The audit awaits it. */
  onBreach?: (breach: Breach) => void | Promise<void>;
  /** Called with the number of keys read so far, and roughly how many there are. */
  onProgress?: (keys: number, total: number | undefined) => void;
}

export interface AuditReport {
  keys: number;
  /** By MEMORY USAGE; 0 if that is denied. */
  bytes: number;
  patterns: Pattern[];
  findings: Finding[];
  servers: ServerSummary[];
  /** The commands that Redis refused, for some keys or for all. What needs them was not checked. */
  denied: string[];
}

const STEP = 250;

async function summarize(
  connection: Connection,
  inspector: KeyInspector,
  cluster: boolean,
): Promise<ServerSummary> {
  const [memory] = await readInfo(connection, 'memory');
  const [nodes] = cluster ? await inspector.ask<string>('cluster', [['NODES']]) : [];
  const maxMemory = memory?.get('maxmemory');
  return {
    name: /^\S+ ([^@ ]+)\S* myself/m.exec(nodes ?? '')?.[1] ?? 'the server',
    keys: 0,
    bytes: 0,
    maxMemory: maxMemory === undefined ? undefined : Number(maxMemory),
    evictionPolicy: memory?.get('maxmemory_policy'),
    evicts: reachOf(memory).evicts,
  };
}

/** Reports patterns in which most keys expire and some do not: a writer probably forgets the TTL. */
function checkPatterns(
  patterns: readonly Pattern[],
  prefix: string,
  collector: BreachCollector,
): void {
  for (const { level, expiring, lasting, children } of patterns) {
    checkPatterns(children, `${prefix}${level}:`, collector);
    const ownExpiring = children.reduce((rest, child) => rest - child.expiring, expiring);
    const ownLasting = children.reduce((rest, child) => rest - child.lasting, lasting);
    if (ownLasting === 0 || ownLasting > ownExpiring) continue;
    const [some, all] = [ownLasting, ownLasting + ownExpiring].map((n) => n.toLocaleString('en'));
    const detail = `${some} of ${all} keys have no deadline`;
    collector.add({ rule: 'partial-deadlines', subject: prefix + level, detail }, ownLasting);
  }
}

/** Scans every primary, and checks its keys against the key design rules. It only reads. */
export async function audit(
  connection: Connection,
  options: AuditOptions = {},
): Promise<AuditReport> {
  const { match = '*', cache = false, onBreach, onProgress } = options;
  const denied = new Set<string>();
  const primaries = connection.primaries();
  const inspectors = primaries.map((primary) => new KeyInspector(primary, denied));
  const mapped = new MappedKeys();
  const [servers, sizes] = await Promise.all([
    Promise.all(
      primaries.map((one, at) => summarize(one, inspectors[at], connection.driver.cluster)),
    ),
    Promise.all(
      primaries.map((one) => new KeyInspector(one, new Set()).ask<number>('dbsize', [[]])),
    ),
    Promise.all(inspectors.map((inspector) => mapped.discover(inspector))),
  ]);
  const total = (match === '*' && sizes.reduce((sum, [size = 0]) => sum + size, 0)) || undefined;

  const tree = new PatternTree();
  const collector = new BreachCollector();
  const votes = servers.map(() => new HashtagVote());
  const reportBreaches = async () => {
    const breaches = collector.takeNew();
    if (onBreach) for (const breach of breaches) await onBreach(breach);
  };
  let keys = 0;
  const walk = async (inspector: KeyInspector, at: number) => {
    const server = servers[at];
    const isCache = cache || evicts(server);
    for await (const names of inspector.scan(match, STEP)) {
      for (const key of await inspector.inspect(names)) {
        const role = key.expires === false ? mapped.roleOf(key.name) : undefined;
        const lasting = role !== undefined && role !== 'bookkeeping';
        const isPage = role === 'bookkeeping' && isPageKey(key.name);
        const name = isPage ? key.name.replace(/[^:]+$/, '<page>') : mapped.withoutTenant(key.name);
        tree.add(name === key.name ? key : { ...key, name }, lasting);
        // A stream holds what its consumer groups have yet to read, up to the entity's `backlog`.
        if (key.type === 'stream' && mapped.isEventStream(key.name)) key.length = undefined;
        checkKey(key, lasting && (isCache || role === 'expiring record'), collector);
        votes[at].add(key);
        server.bytes += key.bytes ?? 0;
        server.keys++;
        keys++;
      }
      await reportBreaches();
      onProgress?.(keys, total);
    }
  };
  await Promise.all(inspectors.map(walk));

  const { bytes, lasting, children: patterns } = tree.finish();
  if (!cache && !servers.every(evicts)) checkPatterns(patterns, '', collector);
  checkSkew(servers, votes, collector);
  for (const [at, server] of servers.entries()) {
    checkEviction(server, { cache, mapped: mapped.found, lasting }, collector);
    const [stats] = await readInfo(primaries[at], 'commandstats');
    if (stats) checkCommands(server.name, stats, collector);
    else denied.add('INFO');
  }
  await reportBreaches();
  servers.sort((a, b) => a.name.localeCompare(b.name));
  return { keys, bytes, patterns, findings: collector.list(), servers, denied: [...denied].sort() };
}
