import { ConnectionError } from '../common/errors';
import type { Policy } from '../common/policy';
import { oncePerTick } from '../common/tick-batcher';
import type { Connection } from './connection';
import type { Argument } from './driver';
import { infoOf, parseInfo, readInfo, type Info } from './info';
import { Script } from './script';

/** Which keys a server evicts when it is full. `unknown` says why that cannot be told. */
export type Reach =
  | { readonly evicts: 'nothing' | 'volatile' }
  | { readonly evicts: 'any'; readonly policy: string }
  | { readonly evicts: 'unknown'; readonly cause: string; readonly fix: string };

/** Judges a server by the memory section of its INFO. */
export function reachOf(memory: Info | undefined): Reach {
  if (!memory) {
    const fix = "add +info to the user's ACL";
    return { evicts: 'unknown', cause: 'the user may not run INFO', fix };
  }
  const policy = memory.get('maxmemory_policy');
  if (!policy) {
    const fix = "look it up in the host's settings";
    return { evicts: 'unknown', cause: 'INFO has no maxmemory_policy', fix };
  }
  if (policy === 'noeviction') return { evicts: 'nothing' };
  // Other servers have names of their own. Upstash's `optimistic-volatile` and Dragonfly's
  // `eviction` both evict keys that have no TTL.
  if (!/^(volatile|allkeys)-/.test(policy)) {
    const cause = `maxmemory-policy ${policy} is not one of Redis's`;
    return { evicts: 'unknown', cause, fix: 'turn eviction off at the host' };
  }
  // Some hosts leave their cap out of INFO, so only a stated 0 means that there is none.
  if (memory.get('maxmemory') === '0') return { evicts: 'nothing' };
  return policy.startsWith('volatile') ? { evicts: 'volatile' } : { evicts: 'any', policy };
}

/** A server's eviction policy is refused. Unlike other connection errors, it does not pass by waiting. */
export class EvictionError extends ConnectionError {}

const memoryScript = new Script(`
-- KEYS[1]  any key, which only picks the server
-- Replies  INFO memory, or nil where a script may not run INFO
local text = redis.pcall('INFO', 'memory')
return type(text) == 'string' and text
`);

/** The server that a key's writes go to. */
interface Destination {
  readonly route: () => unknown;
  /** The connection on which its policy was last found safe. */
  safeOn: unknown;
}

/** What the server may evict. */
export class Eviction {
  /** The reach of each primary, as `inspect` found it. */
  private reaches: readonly Reach[] = [];
  /** The connections that `inspect` read. */
  private inspected: readonly unknown[] = [];
  private readonly destinations = new Map<string, Destination>();
  /** The readings in flight, by connection. */
  private readonly readings = new Map<unknown, Promise<Reach[]>>();

  constructor(
    private readonly connection: Connection,
    private readonly policy: Policy,
  ) {}

  /** Reads the eviction policy of each primary, for `assertKeeps`. */
  async inspect(): Promise<void> {
    if (this.policy.eviction === 'accept') return;
    const { connection } = this;
    this.reaches = (await readInfo(connection, 'memory')).map(reachOf);
    this.inspected = connection.primaries().map(({ driver }) => driver.generation());
  }

  /** Refuses a server that may evict keys that have no TTL. */
  async assertSafe(): Promise<void> {
    await this.inspect();
    this.assertKeeps('records and index entries');
  }

  /**
   * Throws if the inspected server may evict keys that have no TTL, and so lose `data`. From then on
   * each new connection is held to the same rule before it takes a write.
   */
  assertKeeps(data: string): void {
    this.refuseUnsafe(this.reaches, data);
    if (this.reaches.length > 0) this.connection.admitWrite ??= (key) => this.admit(key, data);
  }

  /** A refusal is not remembered, so writes go on as soon as the policy has been put right. */
  private admit(key: string, data: string): Promise<void> | undefined {
    let destination = this.destinations.get(key);
    if (!destination) {
      destination = { route: this.connection.driver.routeOf(key), safeOn: undefined };
      this.destinations.set(key, destination);
    }
    const current = destination.route();
    if (current === destination.safeOn || this.inspected.includes(current)) return undefined;
    let reading = this.readings.get(current);
    if (!reading) {
      reading = this.readReach(key).finally(() => this.readings.delete(current));
      this.readings.set(current, reading);
    }
    return reading.then((reaches) => {
      this.refuseUnsafe(reaches, data);
      destination.safeOn = current;
    });
  }

  /** Asks only the key's own server, as others may be down. The write that waits does the retrying. */
  private async readReach(key: string): Promise<Reach[]> {
    const { driver } = this.connection;
    const send = (command: string, args: Argument[]) => driver.call(command, args, false);
    if (!driver.cluster) return [reachOf(await infoOf(send('info', ['memory'])))];
    const text = await memoryScript.run(['', '1', key], send);
    if (typeof text === 'string') return [reachOf(parseInfo(text))];
    // Some hosts deny INFO only to scripts. Unless the user has vouched for them, ask them all.
    if (this.policy.eviction !== 'refuse') return [];
    return (await readInfo(this.connection, 'memory')).map(reachOf);
  }

  private refuseUnsafe(reaches: readonly Reach[], data: string): void {
    for (const reach of reaches) {
      if (reach.evicts === 'any') {
        throw new EvictionError(
          `Redis evicts any key (maxmemory-policy ${reach.policy}), which would lose ${data}; use noeviction or a volatile policy, or set policy: { eviction: 'accept' }.`,
        );
      }
      if (reach.evicts === 'unknown' && this.policy.eviction === 'refuse') {
        throw new EvictionError(
          `Redis may evict any key (${reach.cause}), which would lose ${data}; ${reach.fix}. To vouch for the server, set policy: { eviction: 'never' } if it evicts nothing, or 'volatile' if it evicts only keys with a TTL.`,
        );
      }
    }
  }

  /** Whether a record with a deadline may have been evicted before that deadline. */
  readonly possible = oncePerTick(async () => {
    if (this.policy.eviction === 'never') return false;
    const [memory, stats] = await Promise.all([
      readInfo(this.connection, 'memory'),
      readInfo(this.connection, 'stats'),
    ]);
    return (
      memory.some((info) => reachOf(info).evicts !== 'nothing') ||
      stats.some((info) => !info || Number(info.get('evicted_keys')) > 0)
    );
  });
}
