import type { Connection } from '../../redis/connection';
import { readInfo } from '../../redis/eviction';
import { MappedKeys } from './mapped-keys';
import { PatternTree, type Pattern } from './pattern-tree';
import { Probe } from './probe';
import { Findings, judgeKey, type Breach, type Finding } from './rules';
import {
  evicts,
  HashtagVote,
  judgeCommands,
  judgeEviction,
  judgeSkew,
  type ServerSummary,
} from './servers';

export interface AuditOptions {
  /** A SCAN pattern. By default every key is read. */
  match?: string;
  /** Redis is a cache, so every key needs a deadline. A server that evicts counts as one anyway. */
  cache?: boolean;
  /** Told of every breach. The audit waits for it. */
  onBreach?: (breach: Breach) => void | Promise<void>;
  /** Told how many keys have been read, and roughly how many there are. */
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
const PAGE = /:idx:[^:]+:[^:]+$/;

async function summarize(
  connection: Connection,
  probe: Probe,
  cluster: boolean,
): Promise<ServerSummary> {
  const [memory] = await readInfo(connection, 'memory');
  const [nodes] = cluster ? await probe.ask<string>('cluster', [['NODES']]) : [];
  return {
    name: /^\S+ ([^@ ]+)\S* myself/m.exec(nodes ?? '')?.[1] ?? 'the server',
    keys: 0,
    bytes: 0,
    maxMemory: memory && Number(memory.get('maxmemory')),
    evictionPolicy: memory?.get('maxmemory_policy'),
  };
}

/** A key that lacks the deadline of its like was probably written by a path that forgets it. */
function judgePatterns(patterns: readonly Pattern[], above: string, findings: Findings): void {
  for (const { level, expiring, lasting, children } of patterns) {
    judgePatterns(children, `${above}${level}:`, findings);
    const ownExpiring = children.reduce((rest, child) => rest - child.expiring, expiring);
    const ownLasting = children.reduce((rest, child) => rest - child.lasting, lasting);
    if (ownLasting === 0 || ownLasting > ownExpiring) continue;
    const [some, all] = [ownLasting, ownLasting + ownExpiring].map((n) => n.toLocaleString('en'));
    const detail = `${some} of ${all} keys have no deadline`;
    findings.add({ rule: 'partial-deadlines', subject: above + level, detail }, ownLasting);
  }
}

/** Scans every primary, and holds its keys against the key design rules. It only reads. */
export async function audit(
  connection: Connection,
  options: AuditOptions = {},
): Promise<AuditReport> {
  const { match = '*', cache = false, onBreach, onProgress } = options;
  const denied = new Set<string>();
  const primaries = connection.primaries();
  const probes = primaries.map((primary) => new Probe(primary, denied));
  const mapped = new MappedKeys();
  const [servers, sizes] = await Promise.all([
    Promise.all(primaries.map((one, at) => summarize(one, probes[at], connection.driver.cluster))),
    Promise.all(primaries.map((one) => new Probe(one, new Set()).ask<number>('dbsize', [[]]))),
    Promise.all(probes.map((probe) => mapped.discover(probe))),
  ]);
  const total = (match === '*' && sizes.reduce((sum, [size = 0]) => sum + size, 0)) || undefined;

  const tree = new PatternTree();
  const findings = new Findings();
  const votes = servers.map(() => new HashtagVote());
  const announce = async () => {
    const breaches = findings.takeFresh();
    if (onBreach) for (const breach of breaches) await onBreach(breach);
  };
  let keys = 0;
  const walk = async (probe: Probe, at: number) => {
    const server = servers[at];
    const isCache = cache || evicts(server);
    for await (const names of probe.scan(match, STEP)) {
      for (const key of await probe.inspect(names)) {
        const role = key.expires === false ? mapped.roleOf(key.name) : undefined;
        const lasting = role !== undefined && role !== 'bookkeeping';
        const isPage = role === 'bookkeeping' && PAGE.test(key.name);
        tree.add(isPage ? { ...key, name: key.name.replace(/[^:]+$/, '<page>') } : key, lasting);
        judgeKey(key, lasting && (isCache || role === 'expiring record'), findings);
        votes[at].add(key);
        server.bytes += key.bytes ?? 0;
        server.keys++;
        keys++;
      }
      await announce();
      onProgress?.(keys, total);
    }
  };
  await Promise.all(probes.map(walk));

  const { bytes, lasting, children: patterns } = tree.finish();
  if (!cache && !servers.every(evicts)) judgePatterns(patterns, '', findings);
  judgeSkew(servers, votes, findings);
  for (const [at, server] of servers.entries()) {
    judgeEviction(server, { cache, mapped: mapped.found, lasting }, findings);
    const [stats] = await readInfo(primaries[at], 'commandstats');
    if (stats) judgeCommands(server.name, stats, findings);
    else denied.add('INFO');
  }
  await announce();
  servers.sort((a, b) => a.name.localeCompare(b.name));
  return { keys, bytes, patterns, findings: findings.list(), servers, denied: [...denied].sort() };
}
