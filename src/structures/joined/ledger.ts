import type { Remedy, Test } from '../../commit/plan';
import { LimitError, ValidationError } from '../../errors';
import { MAX_ELEMENTS } from '../../policy';
import { NO_ARGS, ReadKind } from '../../read/reader';
import type { Id } from '../../schema/types';
import { throwStaleRecord } from '../../table/stale';
import type { UnitOfWork } from '../../transaction/unit-of-work';
import type { Definition } from '../core/definition';
import type { Increment } from '../core/increment';
import { isNil } from '../core/reads';
import type { Write } from '../core/write';

/** A stored text, or null for none. */
type Text = string | null;

/** What a transaction has read or written of one key, by field. A string's field is `''`. */
interface Known {
  readonly texts: Map<string, Text>;
  /** There are no other fields. */
  complete: boolean;
}

/** The structures' part of one run of a transaction: reads become guards, writes are held back. */
export class Ledger {
  private readonly known = new Map<string, Known>();
  private last: Promise<unknown> = Promise.resolve();
  private elements = 0;

  constructor(private readonly work: UnitOfWork) {}

  /** Runs a call on a structure after all earlier ones, awaited or not. */
  run<T>(
    definition: Definition,
    operation: string,
    id: Id,
    call: () => T | Promise<T>,
  ): Promise<T> {
    const { work } = this;
    const { context, label, slot } = definition;
    const inTurn = () => {
      if (context !== work.context) {
        const message = `The ${label} belongs to another store than the transaction; name it on the same one.`;
        throw new ValidationError(message, { entity: label });
      }
      work.enter(slot, label);
      work.reserve();
      const result = this.last.then(call);
      this.last = result.catch(() => undefined);
      return result;
    };
    return definition.run(operation, id, inTurn, work.gate);
  }

  /** Holds a write back until the commit. */
  write(write: Write): void {
    this.count(write.effort);
    this.work.add({
      write(plan) {
        write.draft(plan);
        plan.locks.push(write.key);
      },
    });
  }

  /** Holds back a write that gives one field this text. */
  put(write: Write, field: string, text: Text): void {
    this.write(write);
    this.of(write.key).texts.set(field, text);
  }

  /** Holds back a write that removes its key. */
  clear(write: Write): void {
    this.write(write);
    this.known.set(write.key, { texts: new Map(), complete: true });
  }

  /** Holds back an increment, and gives what it will make. */
  async increment(increment: Increment): Promise<number> {
    const { write, tally, field } = increment;
    const sum = increment.after(await this.read(write.definition, tally.getter, write.key, field));
    this.put(write, field, String(sum));
    return sum;
  }

  /** Makes the commit depend on a test, whose failure is final. */
  require(test: Test, remedy: Remedy): void {
    this.work.add({ write: (plan) => plan.expect(test, remedy).locks.push(test.read.key) });
  }

  /** One field's text as the transaction sees it. A member of a set reads as `'1'`. */
  async read({ reads }: Definition, name: string, key: string, field = ''): Promise<Text> {
    const known = this.of(key);
    if (known.complete || known.texts.has(field)) return known.texts.get(field) ?? null;
    const args = name === 'get' ? NO_ARGS : [field];
    // A script reads it, as a score must be spelled as the commit script will see it.
    const [reply] = await reads.reader.text([{ name, keys: [key], args, kind: ReadKind.plain }]);
    const read = { name, key, args };
    const text = isNil(reply) || reply === 0 ? null : `${reply as string}`;
    this.check([
      typeof reply === 'number' ? { read, min: reply, max: reply } : { read, equals: text },
    ]);
    known.texts.set(field, text);
    return text;
  }

  /** Every field of a hash as the transaction sees it. */
  async readHash({ reads, label }: Definition, key: string): Promise<ReadonlyMap<string, Text>> {
    const known = this.of(key);
    if (known.complete) return known.texts;
    const stored = new Map<string, string>();
    for await (const page of reads.scan<string>('hscan', key)) {
      for (let at = 0; at < page.length; at += 2) stored.set(page[at], page[at + 1]);
      if (stored.size <= MAX_ELEMENTS) continue;
      throw new LimitError(
        `A transaction reads at most ${MAX_ELEMENTS} fields of ${label}; get those that it needs.`,
      );
    }
    const tests: Test[] = [{ read: { name: 'HLEN', key }, min: stored.size, max: stored.size }];
    for (const [field, equals] of stored) {
      tests.push({ read: { name: 'HGET', key, args: [field] }, equals });
    }
    this.check(tests);
    for (const [field, text] of stored) if (!known.texts.has(field)) known.texts.set(field, text);
    known.complete = true;
    return known.texts;
  }

  private check(tests: readonly Test[]): void {
    this.count(tests.length);
    this.work.add({
      check(plan) {
        for (const test of tests) plan.expect(test, throwStaleRecord);
        plan.locks.push(tests[0].read.key);
      },
    });
  }

  private count(elements: number): void {
    const limit = this.work.context.policy.maxTransactionIndexEntries;
    if (this.elements + elements > limit) {
      throw new LimitError(
        `A transaction has over ${limit} elements of structures; split it or raise policy.maxTransactionIndexEntries.`,
      );
    }
    this.elements += elements;
  }

  private of(key: string): Known {
    let known = this.known.get(key);
    if (!known) this.known.set(key, (known = { texts: new Map(), complete: false }));
    return known;
  }
}
