/** The rules that concern whole servers. */
import type { Reach } from '../../redis/eviction';
import type { KeyFacts } from './key-inspector';
import { hashtagOf, nameText } from './key-name';
import type { BreachCollector } from './rules';

/** One primary's part of the keys. */
export interface ServerSummary {
  /** `host:port` on a Cluster. */
  readonly name: string;
  keys: number;
  bytes: number;
  /** The memory cap in bytes, 0 for none. This and the policy are unset if INFO does not show them. */
  readonly maxMemory?: number;
  readonly evictionPolicy?: string;
  /** Which keys it evicts when it is full. */
  readonly evicts: Reach['evicts'];
}

/** A primary is skewed if it holds this many times the mean, and enough for that to matter. */
const SKEW = 1.5;
const MIN_SKEWED = { keys: 1000, bytes: 1024 * 1024 };
const BLOCKING = ['keys', 'flushall', 'flushdb'];

/** Finds the hashtag of most of a server's keys, if there is one, by a running majority vote. */
export class HashtagVote {
  private leader: string | undefined;
  private lead = 0;

  add({ name }: KeyFacts): void {
    const hashtag = hashtagOf(name);
    if (this.lead === 0) this.leader = hashtag;
    this.lead += hashtag === this.leader ? 1 : -1;
  }

  /** The leading hashtag, if its lead is too large to be chance. */
  winner(keys: number): string | undefined {
    return this.lead > keys / 10 && this.leader ? nameText(this.leader) : undefined;
  }
}

export function checkSkew(
  servers: ServerSummary[],
  votes: HashtagVote[],
  collector: BreachCollector,
) {
  servers.forEach((server, at) => {
    for (const measure of ['bytes', 'keys'] as const) {
      const share = server[measure] / servers.reduce((sum, one) => sum + one[measure], 0);
      if (server[measure] < MIN_SKEWED[measure] || share * servers.length <= SKEW) continue;
      const hashtag = votes[at].winner(server.keys);
      const what = `${Math.round(share * 100)}% of the ${measure === 'bytes' ? 'memory' : 'keys'}`;
      const detail = hashtag ? `${what}; many of its keys have the hashtag ${hashtag}` : what;
      return collector.add({ rule: 'shard-skew', subject: server.name, detail }, share);
    }
  });
}

/** Whether a server evicts keys when it is full, as a cache does. */
export function evicts(server: ServerSummary): boolean {
  return server.evictionPolicy !== undefined && server.evicts !== 'nothing';
}

/** What the server's keys are used for, which decides the eviction policy that is safe. */
export interface KeyUsage {
  /** The user says that Redis is a cache. */
  readonly cache: boolean;
  /** Some keys belong to Keywright entities. */
  readonly mapped: boolean;
  /** How many keys have no deadline, Keywright's bookkeeping apart. */
  readonly lasting: number;
}

function evictionRisk(server: ServerSummary, usage: KeyUsage): string | undefined {
  const { maxMemory, evictionPolicy: policy } = server;
  if (policy === undefined) return undefined;
  if (!evicts(server)) {
    if (!usage.cache) return undefined;
    return maxMemory !== 0
      ? 'noeviction makes a full cache refuse writes; use a volatile policy'
      : 'a cache with no maxmemory grows until the host runs out; set one';
  }
  if (server.evicts === 'volatile') return undefined;
  const [evicted, fix] =
    server.evicts === 'any'
      ? [`${policy} evicts any key`, 'use a volatile policy']
      : [
          `${policy} is not one of Redis's policies and may evict any key`,
          'turn eviction off at the host',
        ];
  if (usage.mapped) return `${evicted}, which would lose records and index entries; ${fix}`;
  if (usage.cache || usage.lasting === 0) return undefined;
  return `${evicted}, even those that have no deadline; ${fix}`;
}

export function checkEviction(
  server: ServerSummary,
  usage: KeyUsage,
  collector: BreachCollector,
): void {
  const detail = evictionRisk(server, usage);
  if (detail) collector.add({ rule: 'eviction-policy', subject: server.name, detail });
}

/** `stats` is the commandstats section of INFO. */
export function checkCommands(
  server: string,
  stats: Pick<Map<string, string>, 'get'>,
  collector: BreachCollector,
) {
  for (const command of BLOCKING) {
    const calls = Number(/^calls=(\d+)/.exec(stats.get(`cmdstat_${command}`) ?? '')?.[1]);
    if (!calls) continue;
    const detail = `calls of ${command.toUpperCase()} since its statistics were reset: ${calls}`;
    collector.add({ rule: 'blocking-command', subject: server, detail }, calls);
  }
}
