import { createHash } from 'node:crypto';
import { LimitError, ValidationError } from '../../common/errors';
import { MAX_ELEMENTS } from '../../common/policy';
import type { Call, Predicate } from '../../engine/commit/call';
import type { FailureHandler } from '../../engine/commit/guard';
import { NO_ARGS, ReadKind } from '../../engine/read/reader';
import { throwStaleRecord } from '../../engine/stale';
import type { TransactionBuffer } from '../../engine/transaction/buffer';
import type { Definition } from '../core/definition';
import type { Increment } from '../core/increment';
import { isNil } from '../core/reads';
import type { Raw } from '../core/values';
import type { Write } from '../core/write';
import { CLEARED, TrackedKeys, type KeyState, type Reply } from './tracked-keys';

/** Passes while a read gives the same reply. */
function sameReply(read: Call, reply: Reply): Predicate {
  if (typeof reply === 'number') return { read, min: reply, max: reply };
  if (reply === null) return { read, equals: null };
  return { read, equals: createHash('sha1').update(reply).digest('hex'), hashed: true };
}

/** One structure in one run of a transaction: reads become guards, and writes are held back. */
export class Ledger {
  private readonly keys: TrackedKeys;

  constructor(
    readonly buffer: TransactionBuffer,
    private readonly definition: Definition,
  ) {
    this.keys = buffer.run.companion(TrackedKeys);
  }

  /**
   * Runs a call on the structure after all earlier ones, awaited or not. If it is `binding`, the
   * commit must be on the structure's hashtag.
   */
  run<T>(operation: string, id: unknown, binding: boolean, call: () => T | Promise<T>): Promise<T> {
    const { buffer, definition } = this;
    const { context, label, hashtag } = definition;
    const inTurn = () => {
      if (context !== buffer.run.context) {
        const message = `The ${label} belongs to another store than the transaction; name it on the same one.`;
        throw new ValidationError(message, { entity: label });
      }
      if (binding) buffer.enter(hashtag, label);
      buffer.run.countRecord(hashtag);
      return this.keys.inOrder(call);
    };
    return definition.run(operation, id, inTurn, buffer.calls);
  }

  /** What the transaction has done to a key. */
  stateOf(key: string): KeyState {
    return this.buffer.get(this.keys.of(key));
  }

  /** Holds a write back until the commit, and notes what it does to its key. */
  write(write: Write, change: Partial<KeyState> = {}): void {
    const { buffer, keys } = this;
    keys.count(write.effort);
    buffer.writes.push((plan) => {
      write.contribute(plan);
      plan.locks.push(write.key);
    });
    const state = this.stateOf(write.key);
    const { lifetime = state.lifetime, window = state.window } = write;
    buffer.set(keys.of(write.key), { ...state, lifetime, window, ...change });
  }

  /** Holds back a write that gives some fields one value. A string's field is `''`. */
  put(write: Write, names: readonly string[], raw: Raw | null): void {
    const fields = new Map(this.stateOf(write.key).fields);
    for (const name of names) fields.set(name, raw);
    this.write(write, { fields });
  }

  /** As `put`, and gives the number of fields that it adds or removes. */
  async putCounted(write: Write, getter: string, names: readonly string[], raw: Raw | null) {
    const before = await Promise.all(names.map((name) => this.read(getter, write.key, name)));
    this.put(write, names, raw);
    return before.filter((one) => (one === null) !== (raw === null)).length;
  }

  /** Holds back a write that removes its key. */
  clear(write: Write): void {
    this.write(write, CLEARED);
  }

  /** Holds back an increment, and gives what it will make. */
  async increment(increment: Increment): Promise<number> {
    const { write, tally, field } = increment;
    const stored = await this.read(tally.getter, write.key, field);
    const sum = increment.after(stored && stored.toString());
    this.put(write, [field], String(sum));
    return sum;
  }

  /** Makes the commit depend on a test, whose failure is final. */
  require(test: Predicate, onFailure: FailureHandler): void {
    this.buffer.writes.push((plan) => plan.expect(test, onFailure).locks.push(test.read.key));
  }

  /** One field as the transaction sees it. A member of a set reads as `'1'`. */
  async read(getter: string, key: string, field = ''): Promise<Raw | null> {
    const { fields, cleared } = this.stateOf(key);
    if (cleared || fields.has(field)) return fields.get(field) ?? null;
    return this.storedField(getter, key, field);
  }

  /** One field as Redis holds it. */
  async storedField(getter: string, key: string, field: string): Promise<Raw | null> {
    const reply = await this.stored(getter, key, getter === 'get' ? NO_ARGS : [field]);
    return typeof reply === 'number' ? (reply ? '1' : null) : reply;
  }

  /** Redis's reply to a read. It is asked once in a run, and checked at the commit. */
  stored(name: string, key: string, args = NO_ARGS): Promise<Reply> {
    const { replies } = this.keys.of(key);
    const asked = `${name} ${args.join()}`;
    if (!replies.has(asked)) replies.set(asked, this.ask(name, key, args));
    return replies.get(asked)!;
  }

  /** Every field of a hash as the transaction sees it. */
  async readHash(key: string): Promise<ReadonlyMap<string, Raw | null>> {
    const { fields, cleared } = this.stateOf(key);
    if (cleared) return fields;
    return new Map([...(await (this.keys.of(key).hash ??= this.scanHash(key))), ...fields]);
  }

  private async ask(name: string, key: string, args: readonly string[]): Promise<Reply> {
    // A script reads it, as a score must be spelled as the commit script will see it.
    const read = { name, keys: [key], args, kind: ReadKind.plain };
    const [found] = await this.definition.reads.reader.binary([read]);
    const reply = isNil(found) ? null : (found as Reply);
    this.check([sameReply({ name, key, args }, reply)]);
    return reply;
  }

  private async scanHash(key: string): Promise<Map<string, Buffer>> {
    const { reads, label } = this.definition;
    const stored = new Map<string, Buffer>();
    for await (const page of reads.scan<Buffer>('hscan', key, true)) {
      for (let at = 0; at < page.length; at += 2) stored.set(page[at].toString(), page[at + 1]);
      if (stored.size <= MAX_ELEMENTS) continue;
      throw new LimitError(
        `A transaction reads at most ${MAX_ELEMENTS} fields of ${label}; get those that it needs, or read them in store.outsideTransaction().`,
      );
    }
    const tests = [sameReply({ name: 'HLEN', key }, stored.size)];
    for (const [field, raw] of stored) {
      tests.push(sameReply({ name: 'HGET', key, args: [field] }, raw));
    }
    this.check(tests);
    return stored;
  }

  private check(tests: readonly Predicate[]): void {
    this.keys.count(tests.length);
    this.buffer.run.guardRead(this.definition.hashtag, (plan) => {
      for (const test of tests) plan.expect(test, throwStaleRecord);
      plan.locks.push(tests[0].read.key);
    });
  }
}
