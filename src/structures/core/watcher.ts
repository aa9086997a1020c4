import { clearTimeout, setTimeout, sleep } from '../../common/timers';
import type { Context } from '../../engine/context';
import { Connection } from '../../redis/connection';
import { Waiters, type Wait } from './wait';

/** How long one command blocks. After it a waiter looks for messages that are due again. */
const BLOCK_MS = 1000;
/** How long an unused connection is kept. */
const IDLE_MS = 1000;
const RETRY_MS = 100;

/**
 * Tells waiters when a list has elements. Each list that is waited for takes one connection of its
 * own, however many wait. It takes nothing from the list, so a lost reply loses nothing.
 */
export class Watcher {
  private readonly waiters = new Waiters();
  private readonly watched = new Set<string>();
  private readonly links = new Set<Connection>();
  private readonly idle = new Map<Connection, NodeJS.Timeout>();

  constructor(private readonly context: Context) {
    context.afterDrain.add(() => this.links.forEach((connection) => this.discard(connection)));
  }

  /** Pauses a wait until the list may have an element. False if the store closes meanwhile. */
  pause(key: string, wait: Wait): Promise<boolean> {
    return this.waiters.during(key, wait, () => {
      if (!this.watched.has(key)) void this.watch(key);
      return wait.pause();
    });
  }

  private async watch(key: string): Promise<void> {
    this.watched.add(key);
    while (this.waiters.has(key)) {
      const connection = this.borrow();
      try {
        // Moving the first element to the front changes nothing.
        await connection.call('blmove', [key, key, 'LEFT', 'LEFT', String(BLOCK_MS / 1000)], true);
        this.giveBack(connection);
      } catch {
        // The waiter's own take meets the fault and reports it, or gets by without blocking.
        this.discard(connection);
        await sleep(RETRY_MS, undefined, { ref: false });
      }
      this.waiters.wakeFirst(key);
    }
    this.watched.delete(key);
  }

  private borrow(): Connection {
    for (const [connection, timer] of this.idle) {
      clearTimeout(timer);
      this.idle.delete(connection);
      return connection;
    }
    const connection = new Connection(this.context.connection.driver.duplicate(), BLOCK_MS * 3);
    this.links.add(connection);
    return connection;
  }

  private giveBack(connection: Connection): void {
    if (!this.links.has(connection)) return;
    this.idle.set(connection, setTimeout(() => this.discard(connection), IDLE_MS).unref());
  }

  private discard(connection: Connection): void {
    clearTimeout(this.idle.get(connection));
    this.idle.delete(connection);
    if (this.links.delete(connection)) connection.close();
  }
}
