import type { Stored } from '../codec/types';
import type { Plan } from '../commit/plan';
import type { Context } from '../context';
import { CrossSlotError, LimitError, ValidationError } from '../errors';
import { Gate } from '../redis/gate';
import type { Layout } from '../table/layout';
import { StaleSchema } from '../table/stale';
import { commitChanges } from '../write/commit-changes';
import type { Draft } from '../write/draft';
import type { Change } from '../write/plan-change';

/** A record that a transaction has read, and what it has made of it. */
export interface Tracked {
  readonly layout: Layout;
  readonly id: string;
  readonly before: Stored | null;
  current: Stored | null;
  /** Milliseconds to live; null for no deadline; undefined to keep the deadline. */
  ttl?: number | null;
}

/** Something else in a transaction than a record. */
export interface Part {
  /** Guards on what was read. Their remedy throws `StaleRecord`. */
  check?(plan: Plan): void;
  /** The writes, with guards on whatever could make them fail. */
  write?(plan: Plan): void;
}

/** All that one run of a transaction's function has read and written. */
export class UnitOfWork {
  readonly gate = new Gate(
    () => new ValidationError('The transaction has ended; await its calls inside its function.'),
  );
  /** Set when a read met a newer schema. */
  outdated = false;
  private readonly records: Tracked[] = [];
  private readonly parts: Part[] = [];
  private readonly undos: (() => void)[] = [];
  private reserved = 0;
  private home: { slot: string; name: string } | undefined;

  constructor(readonly context: Context) {}

  /** Takes in a hashtag, which on a Cluster must be the same as all the others. */
  enter(slot: string, name: string): void {
    const home = (this.home ??= { slot, name });
    if (home.slot === slot || !this.context.link.driver.cluster) return;
    throw new CrossSlotError(
      home.name === name
        ? `A transaction reaches two partitions of ${name}, which a Cluster keeps apart; keep to one record, or do without \`partitions\`.`
        : `A transaction reaches ${home.name} and ${name}, which a Cluster keeps in different slots; give both the same \`group\`.`,
    );
  }

  /** Counts a record against the limit, before it is read. */
  reserve(): void {
    const limit = this.context.policy.maxTransactionRecords;
    if (++this.reserved > limit) throw overLimit(`${limit} records`, 'maxTransactionRecords');
  }

  track(record: Tracked): void {
    this.records.push(record);
  }

  add(part: Part): void {
    this.parts.push(part);
  }

  onAbort(undo: () => void): void {
    this.undos.push(undo);
  }

  /** Takes back what was done to users' objects. */
  abort(): void {
    for (const undo of this.undos.splice(0).reverse()) undo();
  }

  /** Commits every write, if every read still holds. */
  commit(): Promise<void> {
    return this.send(true);
  }

  /** Only checks that every read still holds. */
  verify(): Promise<void> {
    return this.send(false);
  }

  private async send(writing: boolean): Promise<void> {
    const { context, home } = this;
    if (this.outdated) throw new StaleSchema();
    if (!home) return;
    const changes = this.records.map(({ layout, id, before, current, ttl }): Change => {
      const written = writing && current !== before;
      return { layout, id, before, after: written ? (current?.row ?? null) : undefined, ttl };
    });
    const extend = ({ plan, entries }: Draft) => {
      for (const part of this.parts) part.check?.(plan);
      const commands = plan.commands.length;
      if (writing) for (const part of this.parts) part.write?.(plan);
      // A full Redis can still check reads, and delete.
      plan.frees = plan.commands.length === 0 || (plan.frees && plan.commands.length === commands);
      const { maxTransactionIndexEntries: maxEntries, maxTransactionBytes } = context.policy;
      if (entries > maxEntries) {
        throw overLimit(`${maxEntries} index entries`, 'maxTransactionIndexEntries');
      }
      if (plan.bytes > maxTransactionBytes) {
        throw overLimit(`${maxTransactionBytes} bytes`, 'maxTransactionBytes');
      }
    };
    const anywhere = !context.link.driver.cluster;
    await commitChanges(context, home.slot, changes, { anywhere, extend });
  }
}

function overLimit(amount: string, setting: string): LimitError {
  return new LimitError(`A transaction has over ${amount}; split it or raise policy.${setting}.`);
}
