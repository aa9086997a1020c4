import type { Context } from '../../engine/context';
import { Link } from '../../redis/connection';
import { clearTimeout, setTimeout, sleep } from '../../common/timers';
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
  private readonly links = new Set<Link>();
  private readonly idle = new Map<Link, NodeJS.Timeout>();

  constructor(private readonly context: Context) {
    context.finishers.add(() => this.links.forEach((link) => this.discard(link)));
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
      const link = this.borrow();
      try {
        // Moving the first element to the front changes nothing.
        await link.call('blmove', [key, key, 'LEFT', 'LEFT', String(BLOCK_MS / 1000)], true);
        this.giveBack(link);
      } catch {
        // The waiter's own take meets the fault and reports it, or gets by without blocking.
        this.discard(link);
        await sleep(RETRY_MS, undefined, { ref: false });
      }
      this.waiters.wakeFirst(key);
    }
    this.watched.delete(key);
  }

  private borrow(): Link {
    for (const [link, timer] of this.idle) {
      clearTimeout(timer);
      this.idle.delete(link);
      return link;
    }
    const link = new Link(this.context.link.driver.duplicate(), BLOCK_MS * 3);
    this.links.add(link);
    return link;
  }

  private giveBack(link: Link): void {
    if (!this.links.has(link)) return;
    this.idle.set(link, setTimeout(() => this.discard(link), IDLE_MS).unref());
  }

  private discard(link: Link): void {
    clearTimeout(this.idle.get(link));
    this.idle.delete(link);
    if (this.links.delete(link)) link.close();
  }
}
