import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from '../context';
import { SchemaError, ValidationError } from '../errors';
import type { Argument, Driver } from '../redis/driver';
import type { Table } from '../table/table';
import { streamKey } from './append';
import { ORIGIN, idBefore, type Entry } from './entries';

/** The longest that one blocking read lasts, so that a dead connection holds no reader up. */
export const BLOCK_MS = 1000;
/** The pause between reads where none can block. */
const POLL_MS = 100;

/** One reader's hold on an entity's streams: where they start, how to wait, and when to stop. */
export class Subscription {
  /** One for each partition. */
  readonly keys: readonly string[];
  readonly context: Context;
  private readonly stopper = new AbortController();
  private readonly stop = () => this.close();
  private blocking: Driver | undefined;

  constructor(
    readonly table: Table,
    private readonly signal: unknown,
  ) {
    const { name: entity, events } = table.layout.schema;
    if (!events) throw new SchemaError(`${entity} has no events; add events: true to its @Entity.`);
    if (signal !== undefined && !(signal instanceof AbortSignal)) {
      const message = `signal for the events of ${entity} must be an AbortSignal.`;
      throw new ValidationError(message, { entity });
    }
    this.context = table.context;
    this.keys = table.layout.shards.map(streamKey);
  }

  get ended(): boolean {
    return this.stopper.signal.aborted;
  }

  /** The id in each stream after which a reader begins. */
  starts(from: 'now' | 'start'): Promise<string[]> {
    const [command, ...range] = from === 'now' ? ['xrevrange', '+', '-'] : ['xrange', '-', '+'];
    const starts = this.keys.map(async (key) => {
      const [entry] = (await this.context.link.call(command, [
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
    this.context.interrupters.add(this.stop);
    try {
      yield* events;
    } finally {
      this.close();
    }
  }

  /** Runs a read that closing the store waits for. Undefined once the subscription has ended. */
  async read<R>(read: () => Promise<R>): Promise<R | undefined> {
    const { gate } = this.context;
    try {
      gate.enter();
    } catch {
      this.close(); // the store closed before the loop began
      return undefined;
    }
    try {
      return this.ended ? undefined : await read();
    } finally {
      gate.leave();
    }
  }

  /** Returns when a stream may have an entry after its id, and in any case before long. */
  async wait(ids: readonly string[], most = BLOCK_MS): Promise<void> {
    const { driver } = this.context.link;
    if (this.ended) return;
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
    this.context.interrupters.delete(this.stop);
    (this.signal as AbortSignal | undefined)?.removeEventListener('abort', this.stop);
  }
}
