import { isOutOfMemory } from '../common/connection-failure';
import type { Id } from '../common/id';
import type { Predicate } from '../engine/commit/call';
import { predicateGuard, type Guard } from '../engine/commit/guard';
import { deliveryKey, takenKey } from '../engine/keys/structure-keys';
import { isNil, listOf } from '../redis/replies';
import { LIST_TYPE, SORTED_SET_TYPE } from './core/collection';
import type { Definition } from './core/definition';
import type { RawValue } from './core/values';
import { StructureWrite } from './core/write';

/** How many taken messages one plan returns or removes. */
const STEP_SIZE = '100';

/**
 * Tells `take` that overdue messages must return first. It never leaves this file, so one instance
 * does.
 */
const OVERDUE = new Error('overdue');

function throwOverdue(): never {
  throw OVERDUE;
}

/** One delivery of a message. */
export interface MessageDelivery {
  readonly token: string;
  /** The key that holds the message while it is taken. */
  readonly key: string;
}

/**
 * The keys and writes of one id of a queue. Waiting messages are a list. A taken one is a list of
 * its own, named by a token, and a sorted set holds each token with the server time at which it is
 * due to return.
 */
export class QueueStorage {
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
    this.taken = takenKey(this.key);
  }

  delivery(token: string): MessageDelivery {
    return { token, key: deliveryKey(this.key, token) };
  }

  /** Passes while the message is still taken in this delivery. */
  held({ key }: MessageDelivery): Predicate {
    return { read: { name: 'LLEN', key }, min: 1, max: 1 };
  }

  buildPush(raws: readonly RawValue[]): StructureWrite {
    const write = this.write(this.key).guardKey(LIST_TYPE, raws.length);
    if (raws.length === 0) return write.runForReply('LLEN');
    return write.runChunked('RPUSH', raws).setTtl(this.definition.ttlMs);
  }

  /** Takes the oldest message for `ackWithinMs`, once the overdue ones have returned. */
  async take(delivery: MessageDelivery, ackWithinMs: number): Promise<RawValue | null> {
    for (let full = false; ;) {
      const write = this.write(this.key).guardFirst(this.noneOverdue());
      if (full) this.allowWhenFull(write);
      write
        .guardKey(LIST_TYPE)
        .guardCapacity(SORTED_SET_TYPE, 1, this.taken)
        .runForReply('LMOVE', [{ key: delivery.key }, 'LEFT', 'LEFT']);
      try {
        const [raw] = await this.markTaken(write, delivery, ackWithinMs).commit();
        return isNil(raw) ? null : (raw as RawValue);
      } catch (error) {
        if (error === OVERDUE) await (this.returning ??= this.returnOverdue());
        else if (!full && isOutOfMemory(error)) full = true;
        else throw error;
      }
    }
  }

  /** Keeps a taken message for `ackWithinMs` more. It replies 1 if it was still taken. */
  buildRenew(delivery: MessageDelivery, ackWithinMs: number): StructureWrite {
    const write = this.write(delivery.key)
      .guardKey(SORTED_SET_TYPE, 0, this.taken)
      .runForReply('EXISTS');
    return this.markTaken(write, delivery, ackWithinMs);
  }

  /** Deletes taken messages. It replies 1 for each that was still taken. */
  buildRemove(deliveries: readonly MessageDelivery[]): StructureWrite {
    const write = this.write(this.taken).guardKey(SORTED_SET_TYPE).markFreeing();
    for (const { key } of deliveries) write.add({ name: 'UNLINK', key, reply: true });
    return write.run(
      'ZREM',
      deliveries.map(({ token }) => token),
    );
  }

  /** Moves each message to the front in turn, if it is due by `max`. Says whether any went back. */
  async requeue(
    deliveries: readonly MessageDelivery[],
    max = Number.MAX_SAFE_INTEGER,
  ): Promise<boolean> {
    const { key, taken } = this;
    const write = this.write(key)
      .guardKey(LIST_TYPE)
      .guardKey(SORTED_SET_TYPE, 0, taken)
      .addEffort(deliveries.length);
    this.allowWhenFull(write);
    for (const { token, key: own } of deliveries) {
      const when = { read: { name: 'ZSCORE', key: taken, args: [token] }, min: 0, max };
      write
        .guardKey(LIST_TYPE, 0, own)
        .add({ name: 'EXISTS', key: own, when, reply: true })
        .add({ name: 'LMOVE', key: own, args: [{ key }, 'LEFT', 'LEFT'], when })
        .add({ name: 'ZREM', key: taken, args: [token], when });
    }
    return (await write.setTtl(this.definition.ttlMs).commitAndSum()) > 0;
  }

  /** Removes the waiting messages, then those taken. Says whether there were any. */
  async delete(): Promise<boolean> {
    let count = await this.write(this.key).runForReply('UNLINK').markFreeing().commitAndSum();
    for (;;) {
      const deliveries = await this.deliveries('zrange', ['0', STEP_SIZE]);
      if (deliveries.length === 0) return count > 0;
      count += await this.buildRemove(deliveries).commitAndSum();
    }
  }

  /**
   * Starts a write with a ZREM that removes nothing. A full Redis then runs it, so consumers can
   * drain the queue.
   */
  private allowWhenFull(write: StructureWrite): StructureWrite {
    return write.add({ name: 'ZREM', key: this.taken, args: [''] }).markFreeing();
  }

  /** Adds the commands that record when a taken message is due. */
  private markTaken(
    write: StructureWrite,
    delivery: MessageDelivery,
    ackWithinMs: number,
  ): StructureWrite {
    const { taken } = this;
    const when = this.held(delivery);
    write.add({
      name: 'ZADD',
      key: taken,
      args: [String(this.now() + ackWithinMs), delivery.token],
      when,
    });
    const { ttlMs } = this.definition;
    if (ttlMs === undefined) return write;
    // The queue's ttl starts when the message is due, so that it can still return.
    const args = [String(ackWithinMs + ttlMs)];
    const sooner = { read: { name: 'PTTL', key: taken }, min: -1, max: ackWithinMs + ttlMs };
    return write
      .add({ name: 'PEXPIRE', key: delivery.key, args })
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

  /** Requeues overdue messages, the latest first, so that the earliest ends at the front. */
  private async returnOverdue(): Promise<void> {
    try {
      for (const now = this.now(); ;) {
        const args = [String(now), '0', 'LIMIT', '0', STEP_SIZE];
        const deliveries = await this.deliveries('zrevrangebyscore', args);
        if (deliveries.length > 0) await this.requeue(deliveries, now);
        if (deliveries.length < Number(STEP_SIZE)) return;
      }
    } finally {
      this.returning = undefined;
    }
  }

  private async deliveries(command: string, args: string[]): Promise<MessageDelivery[]> {
    const tokens = await this.definition.reads.call(command, this.taken, args);
    return listOf<string>(tokens).map((token) => this.delivery(token));
  }

  private now(): number {
    return this.definition.context.committer.now(this.definition.hashtag);
  }

  private write(key: string): StructureWrite {
    return new StructureWrite(this.definition, this.id, key);
  }
}
