import { SchemaError, ValidationError } from '../../common/errors';
import { clearTimeout, monotonicNow, setTimeout, sleep } from '../../common/timers';
import type { Context } from '../../engine/context';
import type { Table } from '../../records/table';
import type { Argument, Driver } from '../../redis/driver';
import { idBefore, ORIGIN, type Entry } from './entries';

/** The longest that one blocking read lasts, so that a dead connection holds no reader up. */
export const BLOCK_MS = 1000;
/** The pause between reads where none can block. */
const POLL_MS = 100;

/** Takes up the stored schema, and says so if the entity has no events under it. */
async function lacksEvents(table: Table): Promise<SchemaError | undefined> {
  await table.catchUp();
  const { name, events } = table.layout.schema;
  if (events) return undefined;
  return new SchemaError(`${name} has no events; add events: true to its @Entity.`);
}

/** One reader's hold on an entity's streams: where they start, how to wait, and when to stop. */
export class Subscription {
  /** One for each partition. */
  readonly keys: readonly string[];
  readonly context: Context;
  private readonly stopper = new AbortController();
  private readonly stop = () => this.close();
  private blocking: Driver | undefined;
  /** When it last compared its class with the stored schema. */
  private comparedAt = -Infinity;
  /** Why its streams will get no more events. It is thrown once they have been read to the end. */
  private ending: SchemaError | undefined;

  /** The first of a reader's subscriptions, which shows that there are events to read. */
  static async open(table: Table, signal: unknown): Promise<Subscription> {
    const refusal = await lacksEvents(table);
    if (refusal) throw refusal;
    return new Subscription(table, signal);
  }

  constructor(
    readonly table: Table,
    private readonly signal: unknown,
  ) {
    const entity = table.declared.name;
    if (signal !== undefined && !(signal instanceof AbortSignal)) {
      const message = `signal for the events of ${entity} must be an AbortSignal.`;
      throw new ValidationError(message, { entity });
    }
    this.context = table.context;
    this.keys = table.layout.partitions.all.map(({ keys }) => keys.events);
  }

  get ended(): boolean {
    return this.stopper.signal.aborted;
  }

  /** The id in each stream after which a reader begins. */
  starts(from: 'now' | 'start'): Promise<string[]> {
    const [command, ...range] = from === 'now' ? ['xrevrange', '+', '-'] : ['xrange', '-', '+'];
    const starts = this.keys.map(async (key) => {
      const [entry] = (await this.context.connection.call(command, [
        key,
        ...range,
        'COUNT',
        '1',
      ])) as Entry[];
      return !entry ? ORIGIN : from === 'now' ? entry[0] : idBefore(entry[0]);
    });
    return Promise.all(starts);
  }

  /** Runs a reader's loop, and lets go of everything when it ends. */
  async *run<Event>(events: AsyncIterable<Event>): AsyncGenerator<Event, void> {
    const signal = this.signal as AbortSignal | undefined;
    if (signal?.aborted) return;
    signal?.addEventListener('abort', this.stop);
    this.context.beforeClose.add(this.stop);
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

  /** Returns when a stream may have an entry after its id, and in any case before long. */
  async wait(ids: readonly string[], most = BLOCK_MS): Promise<void> {
    if (this.ended) return;
    if (this.ending) throw this.ending;
    if (monotonicNow() - this.comparedAt < BLOCK_MS) return this.block(ids, most);
    this.ending = await this.read(() => this.compare());
    this.comparedAt = monotonicNow();
  }

  private async compare(): Promise<SchemaError | undefined> {
    try {
      return await lacksEvents(this.table);
    } catch (error) {
      if (!(error instanceof SchemaError)) throw error;
      // A conversion is waited out, if the class fits what it leaves.
      const problems = await this.table.problems();
      return problems.length > 0 ? new SchemaError(problems) : undefined;
    }
  }

  private async block(ids: readonly string[], most: number): Promise<void> {
    const { driver } = this.context.connection;
    // A Cluster would need a connection for each partition.
    if (driver.cluster && this.keys.length > 1) return this.pause(POLL_MS);
    const args: Argument[] = ['COUNT', '1', 'BLOCK', String(most), 'STREAMS', ...this.keys, ...ids];
    const blocking = (this.blocking ??= driver.duplicate());
    if (blocking.state() === 'ended') this.blocking = undefined;
    if (blocking.state() !== 'ready') return this.pause(POLL_MS / 10);
    await new Promise<void>((resolve) => {
      const { signal } = this.stopper;
      const wake = () => {
        clearTimeout(timer);
        signal.removeEventListener('abort', wake);
        resolve();
      };
      const timer = setTimeout(() => {
        this.hangUp();
        wake();
      }, most + BLOCK_MS);
      signal.addEventListener('abort', wake);
      // If the fault lasts, the read that follows reports it.
      blocking.call('xread', args, true).then(wake, () => this.pause(POLL_MS).then(wake));
    });
  }

  private pause(milliseconds: number): Promise<void> {
    return sleep(milliseconds, undefined, { signal: this.stopper.signal }).catch(() => undefined);
  }

  private hangUp(): void {
    this.blocking?.close();
    this.blocking = undefined;
  }

  private close(): void {
    this.stopper.abort();
    this.hangUp();
    this.context.beforeClose.delete(this.stop);
    (this.signal as AbortSignal | undefined)?.removeEventListener('abort', this.stop);
  }
}
