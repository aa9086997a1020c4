import { onAbort } from '../../common/abort';
import { SchemaError } from '../../common/errors';
import type { Rule } from '../../common/options';
import { monotonicNow, sleep } from '../../common/timers';
import type { Context } from '../../engine/context';
import type { Table } from '../../records/table';
import { BLOCK_MS, BlockingConnection } from '../../redis/blocking-connection';
import { generationsOf, type Generation } from './generations';

/** The pause between reads where a blocking read is not possible. */
const POLL_MS = 100;
/** The pause between reads while the blocking connection opens. */
const CONNECTING_POLL_MS = 10;
const SCHEMA_CHECK_MS = 1000;

export const ABORT_SIGNAL: Rule = [(value) => value instanceof AbortSignal, 'an AbortSignal'];

/** Reloads the stored schema, and gives an error if the entity has no events under it. */
export async function noEventsError(table: Table): Promise<SchemaError | undefined> {
  await table.catchUp();
  const { name, events } = table.layout.schema;
  if (events) return undefined;
  return new SchemaError(`${name} has no events; add events: true to its @Entity.`);
}

/** One loop over an entity's event streams: how to wait, and when to stop. */
export class Subscription {
  /** The stream that each partition writes to. */
  private readonly keys: readonly string[];
  readonly context: Context;
  private readonly closing = new AbortController();
  private readonly blocking: BlockingConnection;
  private removeAbortListener: (() => void) | undefined;
  private schemaCheckedAt = -Infinity;
  /** Why the streams will get no more events. It is thrown once they have been read to the end. */
  private finalError: SchemaError | undefined;

  /** Like the constructor, but throws if the entity has no events. */
  static async open(table: Table, signal: AbortSignal | undefined): Promise<Subscription> {
    const error = await noEventsError(table);
    if (error) throw error;
    return new Subscription(table, signal);
  }

  constructor(
    readonly table: Table,
    private readonly signal: AbortSignal | undefined,
    readonly generations: readonly Generation[] = generationsOf(table.layout),
  ) {
    this.context = table.context;
    this.keys = generations.at(-1)!.map(({ key }) => key);
    this.blocking = new BlockingConnection(this.context.connection.driver);
  }

  get ended(): boolean {
    return this.closing.signal.aborted;
  }

  /** Runs a reader's loop, and closes the subscription when it ends. */
  async *run<Event>(events: AsyncIterable<Event>): AsyncGenerator<Event, void> {
    const { signal } = this;
    if (signal?.aborted) return;
    this.removeAbortListener = signal && onAbort(signal, this.close);
    this.context.beforeClose.add(this.close);
    try {
      yield* events;
    } finally {
      this.close();
    }
  }

  /** Runs a read that closing the store waits for. Undefined once the subscription has ended. */
  async read<R>(read: () => Promise<R>): Promise<R | undefined> {
    const { inFlight } = this.context;
    try {
      inFlight.enter();
    } catch {
      this.close(); // the store closed before the loop began
      return undefined;
    }
    try {
      return this.ended ? undefined : await read();
    } finally {
      inFlight.leave();
    }
  }

  /** Returns when a stream may have an entry after its id, or after about `timeout` milliseconds. */
  async wait(ids: readonly string[], timeout = BLOCK_MS): Promise<void> {
    if (this.ended) return;
    if (this.finalError) throw this.finalError;
    if (monotonicNow() - this.schemaCheckedAt < SCHEMA_CHECK_MS) return this.block(ids, timeout);
    this.finalError = await this.read(() => this.checkSchema());
    this.schemaCheckedAt = monotonicNow();
  }

  private async checkSchema(): Promise<SchemaError | undefined> {
    try {
      return await noEventsError(this.table);
    } catch (error) {
      if (!(error instanceof SchemaError)) throw error;
      // A running migration ends the loop only if the class will not fit the new schema.
      const problems = await this.table.problems();
      return problems.length > 0 ? new SchemaError(problems) : undefined;
    }
  }

  private block(ids: readonly string[], timeout: number): Promise<void> {
    const { keys, blocking } = this;
    // A Cluster would need a connection for each partition.
    if (this.context.connection.driver.cluster && keys.length > 1) return this.pause(POLL_MS);
    if (blocking.isConnecting()) return this.pause(CONNECTING_POLL_MS);
    const blockMs = String(Math.min(timeout, BLOCK_MS));
    return blocking.wait('xread', ['COUNT', '1', 'BLOCK', blockMs, 'STREAMS', ...keys, ...ids]);
  }

  private pause(milliseconds: number): Promise<void> {
    return sleep(milliseconds, undefined, { signal: this.closing.signal }).catch(() => undefined);
  }

  private readonly close = (): void => {
    this.closing.abort();
    this.blocking.close();
    this.context.beforeClose.delete(this.close);
    this.removeAbortListener?.();
  };
}
