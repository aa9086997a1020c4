import { LRUCache } from 'lru-cache';
import { clearInterval, setInterval } from '../common/timers';
import { reportReset } from '../common/tracing';
import { isNil } from '../redis/replies';
import type { Command, Predicate } from './commit/call';
import { Plan } from './commit/plan';
import type { Context } from './context';

/** How often a store looks whether it has reconnected. Looking sends nothing. */
const RECONNECT_CHECK_MS = 100;
/** A store remembers this many counters of tenants: those that it used last. */
export const MAX_TENANT_COUNTERS = 10_000;

/** The counters of one store, by key. */
interface Counters {
  readonly shared: Map<string, RisingCounter>;
  ofTenants?: LRUCache<string, RisingCounter>;
}

/**
 * Passes while a counter is below `floor`. Adding 0 fails on anything but an integer, so a corrupt
 * value is left to be reported.
 */
export function counterBelow(key: string, floor: number): Predicate {
  const read = { name: 'INCRBY', key, args: ['0'] };
  return { read, min: -Number.MAX_SAFE_INTEGER, max: floor - 1 };
}

/**
 * A counter in Redis that must never go back, and the highest value that one store has seen in it.
 * If Redis loses writes, the store restores that value with its next increment, or when it reconnects.
 */
export class RisingCounter {
  private static readonly byContext = new WeakMap<Context, Counters>();
  highest = -Infinity;
  /** The connection's generation when the counter was last known to be right. */
  private generation: unknown;
  private checking = false;

  private constructor(
    private readonly context: Context,
    /** The entity or structure that a reset is reported for. */
    private readonly label: string,
    private readonly hashtag: string,
    readonly key: string,
  ) {}

  /** The store's one object for a counter's key. A tenant's may be forgotten, so ask for it at each use. */
  static of(
    context: Context,
    label: string,
    hashtag: string,
    key: string,
    tenant?: string,
  ): RisingCounter {
    const all = RisingCounter.byContext.get(context) ?? RisingCounter.watch(context);
    const counters =
      tenant === undefined
        ? all.shared
        : (all.ofTenants ??= new LRUCache({ max: MAX_TENANT_COUNTERS }));
    let counter = counters.get(key);
    if (!counter) {
      counters.set(key, (counter = new RisingCounter(context, label, hashtag, key)));
    }
    return counter;
  }

  private static watch(context: Context): Counters {
    const counters: Counters = { shared: new Map() };
    RisingCounter.byContext.set(context, counters);
    /** The generation of the connection under which every counter was found right. */
    let settled: unknown;
    const timer = setInterval(() => {
      const generation = context.connection.driver.generation();
      if (generation === settled) return;
      const doubtful = [
        ...counters.shared.values(),
        ...(counters.ofTenants?.values() ?? []),
      ].filter((counter) => counter.generation !== generation && counter.highest !== -Infinity);
      if (doubtful.length === 0) settled = generation;
      for (const counter of doubtful) void counter.restoreAfterReconnect();
    }, RECONNECT_CHECK_MS).unref();
    context.afterDrain.add(() => clearInterval(timer));
    return counters;
  }

  /**
   * The command that must run before an increment: it sets a counter that has gone back to `value`.
   * Give its reply to `noteRestore`.
   */
  restore(value = this.highest): Command {
    const { key, highest } = this;
    if (highest === -Infinity) return { name: 'EXISTS', key, reply: true };
    return {
      name: 'SET',
      key,
      args: [String(value)],
      when: counterBelow(key, highest),
      reply: true,
    };
  }

  /** Says whether the counter had gone back, and reports it if so. */
  noteRestore(reply: unknown): boolean {
    // Only a SET that ran replies with a status.
    const wentBack = !isNil(reply) && Number.isNaN(Number(reply));
    if (wentBack) reportReset('counter', this.label);
    return wentBack;
  }

  /** Records a value that Redis holds. */
  see(value: number): void {
    if (this.highest === -Infinity) this.generation = this.context.connection.driver.generation();
    if (value > this.highest && Number.isSafeInteger(value)) this.highest = value;
  }

  /**
   * Records an increment by `count` that gave `last`. False if its numbers must not be used: it was
   * planned before the store saw some of them, and Redis lost those meanwhile.
   */
  accept(last: number, count: number): boolean {
    const isNew = last - count >= this.highest;
    this.see(last);
    return isNew;
  }

  /** Other stores may know less of the counter, so this one does not wait until it needs a number. */
  private async restoreAfterReconnect(): Promise<void> {
    const { connection, committer } = this.context;
    const generation = connection.driver.generation();
    if (this.checking || connection.driver.state() !== 'ready') return;
    this.checking = true;
    try {
      const { replies } = await committer.commit(new Plan(this.hashtag).run(this.restore()));
      this.generation = generation;
      this.noteRestore(replies[0]);
    } catch {
      // The next check tries again.
    } finally {
      this.checking = false;
    }
  }
}
