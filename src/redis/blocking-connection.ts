import { sleep } from '../common/timers';
import { Connection } from './connection';
import type { Argument, Driver } from './driver';

/** The longest that one command may block, so that a dead connection is noticed soon. */
export const BLOCK_MS = 1000;
const RETRY_MS = 100;

/**
 * A connection of its own for blocking reads, which would stall the shared one. It opens on first
 * use, and again after a failure.
 */
export class BlockingConnection {
  private connection: Connection | undefined;
  private readonly closing = new AbortController();

  constructor(private readonly shared: Driver) {}

  /** Starts to connect if need be, and says whether that is still under way. */
  isConnecting(): boolean {
    return this.open()?.driver.state() === 'connecting';
  }

  /**
   * Runs a command that blocks for at most `BLOCK_MS`, only as a wake-up call. It never rejects: the
   * caller reads on the shared connection next, which reports a failure that lasts.
   */
  async wait(command: string, args: Argument[]): Promise<void> {
    try {
      await this.open()?.call(command, args, true);
    } catch {
      this.disconnect();
      await sleep(RETRY_MS, undefined, { signal: this.closing.signal }).catch(() => undefined);
    }
  }

  /** Ends the wait in progress. Later waits return at once. */
  close(): void {
    this.closing.abort();
    this.disconnect();
  }

  private open(): Connection | undefined {
    if (this.closing.signal.aborted) return undefined;
    return (this.connection ??= new Connection(this.shared.duplicate(), 2 * BLOCK_MS));
  }

  private disconnect(): void {
    this.connection?.close();
    this.connection = undefined;
  }
}
