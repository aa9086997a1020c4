import { ConnectionError } from '../common/errors';
import type { Policy } from '../common/policy';
import { oncePerTick } from '../common/tick-batcher';
import type { Connection } from './connection';
import { replyCode } from './errors';

/** One section of a server's INFO. */
interface Info {
  get(name: string): string | undefined;
}

/** One section of INFO from each primary; undefined where the user may not run INFO. */
export function readInfo(connection: Connection, section: string): Promise<(Info | undefined)[]> {
  const read = async (primary: Connection) => {
    try {
      const text = String(await primary.call('info', [section]));
      return { get: (name: string) => new RegExp(`^${name}:(.*)$`, 'm').exec(text)?.[1] };
    } catch (error) {
      const code = replyCode((error as Error).cause);
      if (code === 'NOPERM' || code === 'ERR') return undefined;
      throw error;
    }
  };
  return Promise.all(connection.primaries().map(read));
}

/** The eviction policy in force, or undefined if the server has no cap or never evicts. */
function activePolicy(memory: Info): string | undefined {
  const policy = memory.get('maxmemory_policy');
  return Number(memory.get('maxmemory')) > 0 && policy !== 'noeviction' ? policy : undefined;
}

/** What the server may evict. */
export class Eviction {
  constructor(
    private readonly connection: Connection,
    private readonly policy: Policy,
  ) {}

  /** Refuses a server that is seen to evict keys that have no TTL. */
  async assertSafe(): Promise<void> {
    if (this.policy.eviction === 'accept') return;
    for (const memory of await readInfo(this.connection, 'memory')) {
      const policy = memory && activePolicy(memory);
      if (policy?.startsWith('allkeys')) {
        throw new ConnectionError(
          `Redis evicts any key (maxmemory-policy ${policy}), which would lose records and index entries; use noeviction or a volatile policy, or set policy: { eviction: 'accept' }.`,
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
      memory.some((info) => !info || activePolicy(info) !== undefined) ||
      stats.some((info) => !info || Number(info.get('evicted_keys')) > 0)
    );
  });
}
