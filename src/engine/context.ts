import { Committer } from './commit/committer';
import { ConnectionError } from '../common/errors';
import { Keyspace } from './keys/keyspace';
import { resolvePolicy, type Policy, type PolicyOptions } from '../common/policy';
import { connect, type RedisTarget } from '../redis/connect';
import { Eviction } from '../redis/eviction';
import { Gate } from '../common/in-flight';
import { Link } from '../redis/connection';

/** Where a store's keys are, and the rules that it keeps. */
export interface ConnectionOptions {
  redis: RedisTarget;
  /** The first level of every key, such as a service's name. */
  prefix?: string | undefined;
  policy?: PolicyOptions | undefined;
}

/** What all the entities and structures of one store share. */
export class Context {
  readonly gate = new Gate(() => new ConnectionError('The store is closed; open another.'));
  readonly committer: Committer;
  readonly eviction: Eviction;
  /** Each is called as closing starts, to end waits that would keep an operation open. */
  readonly interrupters = new Set<() => void>();
  /** Each is awaited once the operations have ended, to finish work in the background. */
  readonly finishers = new Set<() => Promise<void> | void>();
  private closing: Promise<void> | undefined;

  private constructor(
    readonly link: Link,
    readonly keyspace: Keyspace,
    readonly policy: Policy,
  ) {
    this.committer = new Committer(link, policy);
    this.eviction = new Eviction(link, policy);
  }

  static async open(options: ConnectionOptions): Promise<Context> {
    const policy = resolvePolicy(options.policy);
    const keyspace = new Keyspace(options.prefix);
    const driver = await connect(options.redis, policy.connectTimeout);
    const context = new Context(new Link(driver, policy.timeout), keyspace, policy);
    await context.committer.askTime();
    return context;
  }

  close(): Promise<void> {
    return (this.closing ??= this.shutDown());
  }

  private async shutDown(): Promise<void> {
    const drained = this.gate.close();
    for (const interrupt of this.interrupters) interrupt();
    await drained;
    try {
      await Promise.all(Array.from(this.finishers, async (finish) => finish()));
      await this.committer.close();
    } finally {
      this.link.close();
    }
  }
}
