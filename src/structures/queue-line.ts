import { isOutOfMemory } from '../common/connection-failure';
import type { Id } from '../common/id';
import type { Predicate } from '../engine/commit/call';
import { predicateGuard, type Guard } from '../engine/commit/guard';
import { LINKED_LIST, SORTED_SET } from './core/collection';
import type { Definition } from './core/definition';
import { isNil, listOf } from './core/reads';
import type { Raw } from './core/values';
import { Write } from './core/write';

/** How many taken messages one plan returns or removes. */
const STEP = '100';

/** A take met messages that must return first. It is caught here, so one serves for all. */
const OVERDUE = new Error('overdue');

function throwOverdue(): never {
  throw OVERDUE;
}

/** Names one delivery of a message. */
export interface Ticket {
  readonly token: string;
  /** Where the message is while it is taken. */
  readonly key: string;
}

/**
 * One id of a queue. Waiting messages are a list. A taken one is a list of its own, named by a
 * token, and a sorted set holds each token with the server time at which it is due to return.
 */
export class Line {
  readonly key: string;
  readonly taken: string;
  /** The guard that the takes of one millisecond share. */
  private latest: { readonly now: number; readonly guard: Guard } | undefined;
  private returning: Promise<void> | undefined;

  constructor(
    readonly definition: Definition,
    readonly id: Id,
  ) {
    this.key = definition.keyOf(id);
    this.taken = `${this.key}:taken`;
  }

  ticket(token: string): Ticket {
    return { token, key: `${this.taken}:${token}` };
  }

  /** Passes while the message is still taken under this ticket. */
  held({ key }: Ticket): Predicate {
    return { read: { name: 'LLEN', key }, min: 1, max: 1 };
  }

  pushing(raws: readonly Raw[]): Write {
    const write = this.write(this.key).on(LINKED_LIST, raws.length);
    if (raws.length === 0) return write.ask('LLEN');
    return write.askEach('RPUSH', raws).live(this.definition.lifetime);
  }

  /** Takes the oldest message for `hold` milliseconds, once the overdue ones have returned. */
  async take(ticket: Ticket, hold: number): Promise<Raw | null> {
    for (let full = false; ;) {
      const write = this.write(this.key).provided(this.noneOverdue());
      if (full) this.evenIfFull(write);
      write
        .on(LINKED_LIST)
        .within(SORTED_SET, 1, this.taken)
        .ask('LMOVE', [{ key: ticket.key }, 'LEFT', 'LEFT']);
      try {
        const [raw] = await this.holding(write, ticket, hold).commit();
        return isNil(raw) ? null : (raw as Raw);
      } catch (error) {
        if (error === OVERDUE) await (this.returning ??= this.returnOverdue());
        else if (!full && isOutOfMemory(error)) full = true;
        else throw error;
      }
    }
  }

  /** Keeps a taken message for `hold` milliseconds more. It replies 1 if it was still taken. */
  renewal(ticket: Ticket, hold: number): Write {
    const write = this.write(ticket.key).on(SORTED_SET, 0, this.taken).ask('EXISTS');
    return this.holding(write, ticket, hold);
  }

  /** Forgets taken messages. It replies 1 for each that was still taken. */
  removal(tickets: readonly Ticket[]): Write {
    const write = this.write(this.taken).on(SORTED_SET).freeing();
    for (const { key } of tickets) write.add({ name: 'UNLINK', key, reply: true });
    return write.run(
      'ZREM',
      tickets.map(({ token }) => token),
    );
  }

  /** Moves each message to the front in turn, if it is due by `max`. Says whether any went back. */
  async giveBack(tickets: readonly Ticket[], max = Number.MAX_SAFE_INTEGER): Promise<boolean> {
    const { key, taken } = this;
    const write = this.write(key).on(LINKED_LIST).on(SORTED_SET, 0, taken).costing(tickets.length);
    this.evenIfFull(write);
    for (const { token, key: own } of tickets) {
      const when = { read: { name: 'ZSCORE', key: taken, args: [token] }, min: 0, max };
      write
        .on(LINKED_LIST, 0, own)
        .add({ name: 'EXISTS', key: own, when, reply: true })
        .add({ name: 'LMOVE', key: own, args: [{ key }, 'LEFT', 'LEFT'], when })
        .add({ name: 'ZREM', key: taken, args: [token], when });
    }
    return (await write.live(this.definition.lifetime).count()) > 0;
  }

  /** Removes the waiting messages, then those taken. Says whether there were any. */
  async delete(): Promise<boolean> {
    let count = await this.write(this.key).ask('UNLINK').freeing().count();
    for (;;) {
      const tickets = await this.tickets('zrange', ['0', STEP]);
      if (tickets.length === 0) return count > 0;
      count += await this.removal(tickets).count();
    }
  }

  /** Leads with a removal of nothing, so that consumers can drain a Redis that is full. */
  private evenIfFull(write: Write): Write {
    return write.add({ name: 'ZREM', key: this.taken, args: [''] }).freeing();
  }

  private holding(write: Write, ticket: Ticket, hold: number): Write {
    const { taken } = this;
    const when = this.held(ticket);
    write.add({ name: 'ZADD', key: taken, args: [String(this.now() + hold), ticket.token], when });
    const { lifetime } = this.definition;
    if (lifetime === undefined) return write;
    // The queue's ttl starts when the message is due, so that it can still return.
    const args = [String(hold + lifetime)];
    const sooner = { read: { name: 'PTTL', key: taken }, min: -1, max: hold + lifetime };
    return write
      .add({ name: 'PEXPIRE', key: ticket.key, args })
      .add({ name: 'PEXPIRE', key: taken, args, when: sooner });
  }

  private noneOverdue(): Guard {
    const now = this.now();
    if (this.latest?.now !== now) {
      const read = { name: 'ZCOUNT', key: this.taken, args: ['0', String(now)] };
      const test = { read, min: 0, max: 0 };
      this.latest = { now, guard: predicateGuard(test, throwOverdue) };
    }
    return this.latest.guard;
  }

  /** Returns the latest first, so that the earliest ends at the front. */
  private async returnOverdue(): Promise<void> {
    try {
      for (const now = this.now(); ;) {
        const args = [String(now), '0', 'LIMIT', '0', STEP];
        const tickets = await this.tickets('zrevrangebyscore', args);
        if (tickets.length > 0) await this.giveBack(tickets, now);
        if (tickets.length < Number(STEP)) return;
      }
    } finally {
      this.returning = undefined;
    }
  }

  private async tickets(command: string, args: string[]): Promise<Ticket[]> {
    const tokens = await this.definition.reads.call(command, this.taken, args);
    return listOf<string>(tokens).map((token) => this.ticket(token));
  }

  private now(): number {
    return this.definition.context.committer.now(this.definition.hashtag);
  }

  private write(key: string): Write {
    return new Write(this.definition, this.id, key);
  }
}
