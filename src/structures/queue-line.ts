import type { Guard, Test } from '../commit/plan';
import { ConnectionError } from '../errors';
import { replyCode } from '../redis/driver';
import type { Id } from '../schema/types';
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

  /** Where the message that was taken under a token is. */
  keyOf(token: string): string {
    return `${this.taken}:${token}`;
  }

  /** Passes while the message is still taken under this token. */
  held(token: string): Test {
    return { read: { name: 'LLEN', key: this.keyOf(token) }, min: 1, max: 1 };
  }

  pushing(raws: readonly Raw[]): Write {
    const write = this.write(this.key).on(LINKED_LIST, raws.length);
    if (raws.length === 0) return write.ask('LLEN');
    return write.askEach('RPUSH', raws).live(this.definition.lifetime);
  }

  /** Takes the oldest message for `hold` milliseconds, once the overdue ones have returned. */
  async take(token: string, hold: number): Promise<Raw | null> {
    for (let full = false; ;) {
      const write = this.write(this.key).provided(this.noneOverdue());
      if (full) this.evenIfFull(write);
      write
        .on(LINKED_LIST)
        .within(SORTED_SET, 1, this.taken)
        .ask('LMOVE', [{ key: this.keyOf(token) }, 'LEFT', 'LEFT']);
      try {
        const [raw] = await this.holding(write, token, hold).commit();
        return isNil(raw) ? null : (raw as Raw);
      } catch (error) {
        if (error === OVERDUE) await (this.returning ??= this.returnOverdue());
        else if (!full && error instanceof ConnectionError && replyCode(error.cause) === 'OOM')
          full = true;
        else throw error;
      }
    }
  }

  /** Keeps a taken message for `hold` milliseconds more. It replies 1 if it was still taken. */
  renewal(token: string, hold: number): Write {
    const write = this.write(this.keyOf(token)).on(SORTED_SET, 0, this.taken).ask('EXISTS');
    return this.holding(write, token, hold);
  }

  /** Forgets taken messages. It replies 1 for each that was still taken. */
  removal(tokens: readonly string[]): Write {
    const write = this.write(this.taken).on(SORTED_SET).freeing();
    for (const token of tokens) write.add({ name: 'UNLINK', key: this.keyOf(token), reply: true });
    return write.run('ZREM', tokens);
  }

  /** Moves each message to the front in turn, if it is due by `max`. Says whether any went back. */
  async giveBack(tokens: readonly string[], max = Number.MAX_SAFE_INTEGER): Promise<boolean> {
    const { key, taken } = this;
    const write = this.write(key).on(LINKED_LIST).on(SORTED_SET, 0, taken).costing(tokens.length);
    this.evenIfFull(write);
    for (const token of tokens) {
      const own = this.keyOf(token);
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
      const tokens = listOf<string>(
        await this.definition.reads.call('zrange', this.taken, ['0', STEP]),
      );
      if (tokens.length === 0) return count > 0;
      count += await this.removal(tokens).count();
    }
  }

  /** Leads with a removal of nothing, so that consumers can drain a Redis that is full. */
  private evenIfFull(write: Write): Write {
    return write.add({ name: 'ZREM', key: this.taken, args: [''] }).freeing();
  }

  private holding(write: Write, token: string, hold: number): Write {
    const { taken } = this;
    const when = this.held(token);
    write.add({ name: 'ZADD', key: taken, args: [String(this.now() + hold), token], when });
    const { lifetime } = this.definition;
    if (lifetime === undefined) return write;
    // The queue's ttl starts when the message is due, so that it can still return.
    const args = [String(hold + lifetime)];
    const sooner = { read: { name: 'PTTL', key: taken }, min: -1, max: hold + lifetime };
    return write
      .add({ name: 'PEXPIRE', key: this.keyOf(token), args })
      .add({ name: 'PEXPIRE', key: taken, args, when: sooner });
  }

  private noneOverdue(): Guard {
    const now = this.now();
    if (this.latest?.now !== now) {
      const read = { name: 'ZCOUNT', key: this.taken, args: ['0', String(now)] };
      const test = { read, min: 0, max: 0 };
      this.latest = { now, guard: { kind: 'test', test, remedy: throwOverdue } };
    }
    return this.latest.guard;
  }

  /** Returns the latest first, so that the earliest ends at the front. */
  private async returnOverdue(): Promise<void> {
    try {
      for (const now = this.now(); ;) {
        const args = [String(now), '0', 'LIMIT', '0', STEP];
        const tokens = listOf<string>(
          await this.definition.reads.call('zrevrangebyscore', this.taken, args),
        );
        if (tokens.length > 0) await this.giveBack(tokens, now);
        if (tokens.length < Number(STEP)) return;
      }
    } finally {
      this.returning = undefined;
    }
  }

  private now(): number {
    return this.definition.context.committer.now(this.definition.slot);
  }

  private write(key: string): Write {
    return new Write(this.definition, this.id, key);
  }
}
