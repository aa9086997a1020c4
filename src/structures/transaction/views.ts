/**
 * What `tx.structure` gives. The methods mean what the structure's own do, but writes give no
 * answer, so they read nothing and cause no conflict.
 */
import { ValidationError } from '../../common/errors';
import type { Id } from '../../common/id';
import type { WriteOptions } from '../../common/ttl';
import { innermost } from '../../engine/transaction/ambient';
import type { TransactionBuffer } from '../../engine/transaction/buffer';
import type { Cache } from '../cache';
import type { Definition } from '../core/definition';
import type { Keyed } from '../core/keyed';
import type { Counter } from '../counter';
import type { HeldLock } from '../held-lock';
import type { Leaderboard } from '../leaderboard';
import type { List } from '../list';
import type { MapStructure } from '../map';
import { Message } from '../message';
import type { Queue } from '../queue';
import type { SetStructure } from '../set';
import type { UniqueCounter } from '../unique-counter';
import { Ledger } from './ledger';

abstract class View<Structure> {
  /** @internal */
  protected readonly structure: Structure & { readonly definition: Definition };
  private readonly buffer: TransactionBuffer;

  /** @internal */
  constructor(
    structure: Structure & { readonly definition: Definition },
    buffer: TransactionBuffer,
  ) {
    this.structure = structure;
    this.buffer = buffer;
  }

  /** @internal */
  protected run<T>(
    operation: string,
    id: Id,
    call: (ledger: Ledger) => T | Promise<T>,
    { definition }: { readonly definition: Definition } = this.structure,
  ): Promise<T> {
    const ledger = new Ledger(innermost(this.buffer), definition);
    return ledger.run(operation, id, true, () => call(ledger));
  }
}

abstract class KeyedView<Structure extends Keyed> extends View<Structure> {
  delete(id: Id): Promise<void> {
    return this.run('delete', id, (ledger) => ledger.clear(this.structure.deletion(id)));
  }
}

/** A cache in a transaction. */
export class JoinedCache<T> extends KeyedView<Cache<T>> {
  set(id: Id, value: T, options?: WriteOptions): Promise<void> {
    return this.run('set', id, (ledger) => this.structure.store(id, value, options, ledger));
  }
}

/** A counter in a transaction. */
export class JoinedCounter extends KeyedView<Counter> {
  get(id: Id): Promise<number> {
    return this.run('get', id, (ledger) => this.structure.readCount(id, ledger));
  }

  increment(id: Id, by = 1, options?: WriteOptions): Promise<number> {
    return this.run('increment', id, (ledger) =>
      ledger.increment(this.structure.incrementing(id, by, options)),
    );
  }
}

/** A map in a transaction. */
export class JoinedMap<T> extends KeyedView<MapStructure<T>> {
  get(id: Id, field: Id): Promise<T | null> {
    return this.run('get', id, (ledger) => this.structure.readField(id, field, ledger));
  }

  entries(id: Id): Promise<Map<string, T>> {
    return this.run('entries', id, (ledger) => this.structure.readEntries(id, ledger));
  }

  set(id: Id, field: Id, value: T, options?: WriteOptions): Promise<void> {
    const map = this.structure;
    return this.run('set', id, (ledger) => {
      const raw = map.values.encode(value);
      ledger.put(map.setting(id, field, raw, options), [map.nameOf(field)], raw);
    });
  }

  increment(id: Id, field: Id, by = 1, options?: WriteOptions): Promise<number> {
    return this.run('increment', id, (ledger) =>
      ledger.increment(this.structure.incrementing(id, field, by, options)),
    );
  }

  remove(id: Id, field: Id): Promise<void> {
    const map = this.structure;
    return this.run('remove', id, (ledger) =>
      ledger.put(map.removal(id, field), [map.nameOf(field)], null),
    );
  }
}

/** A list in a transaction. */
export class JoinedList<T> extends KeyedView<List<T>> {
  push(id: Id, value: T, options?: WriteOptions): Promise<void> {
    const list = this.structure;
    return this.run('push', id, (ledger) => void list.pushing(id, [value], options, ledger));
  }

  pushMany(id: Id, values: readonly T[], options?: WriteOptions): Promise<void> {
    const list = this.structure;
    return this.run('pushMany', id, (ledger) => void list.pushing(id, values, options, ledger));
  }
}

/** A queue in a transaction. */
export class JoinedQueue<T> extends View<Queue<T>> {
  push(id: Id, value: T): Promise<void> {
    return this.run('push', id, (ledger) => void this.structure.pushing(id, [value], ledger));
  }

  pushMany(id: Id, values: readonly T[]): Promise<void> {
    return this.run('pushMany', id, (ledger) => void this.structure.pushing(id, values, ledger));
  }

  /** Acknowledges with the commit, which is a `ConflictError` if the message has returned. */
  ack(message: Message<T>): Promise<void> {
    if (!(message instanceof Message)) {
      const entity = this.structure.definition.label;
      const text = `ack on ${entity} needs a message that take gave; check it for null first.`;
      return Promise.reject(new ValidationError(text, { entity }));
    }
    return this.run('ack', message.line.id, (ledger) => message.ackIn(ledger), message.line);
  }
}

/** A set in a transaction. */
export class JoinedSet<T> extends KeyedView<SetStructure<T>> {
  has(id: Id, member: T): Promise<boolean> {
    return this.run('has', id, (ledger) => this.structure.contains(id, member, ledger));
  }

  add(id: Id, member: T, options?: WriteOptions): Promise<void> {
    const set = this.structure;
    return this.run('add', id, (ledger) => {
      const texts = [set.values.encode(member)];
      ledger.put(set.adding(id, texts, options), texts, '1');
    });
  }

  remove(id: Id, member: T): Promise<void> {
    const set = this.structure;
    return this.run('remove', id, (ledger) => {
      const text = set.values.encode(member);
      ledger.put(set.removal(id, text), [text], null);
    });
  }
}

/** A leaderboard in a transaction. */
export class JoinedLeaderboard<T> extends KeyedView<Leaderboard<T>> {
  score(id: Id, member: T): Promise<number | null> {
    const board = this.structure;
    return this.run('score', id, (ledger) =>
      board.scoreIn(ledger, [board.keyOf(id)], board.values.encode(member)),
    );
  }

  increment(id: Id, member: T, by = 1, options?: WriteOptions): Promise<number> {
    return this.run('increment', id, (ledger) =>
      ledger.increment(this.structure.incrementing(id, member, by, options)),
    );
  }

  set(id: Id, member: T, score: number, options?: WriteOptions): Promise<void> {
    const board = this.structure;
    return this.run('set', id, (ledger) => {
      const text = board.values.encode(member);
      ledger.put(board.setting(id, text, score, options), [text], String(score));
    });
  }

  remove(id: Id, member: T): Promise<void> {
    const board = this.structure;
    return this.run('remove', id, (ledger) => {
      const text = board.values.encode(member);
      ledger.put(board.removal(id, text), [text], null);
    });
  }
}

/** A unique counter in a transaction. */
export class JoinedUniqueCounter<T> extends KeyedView<UniqueCounter<T>> {
  add(id: Id, member: T, options?: WriteOptions): Promise<void> {
    return this.run('add', id, (ledger) => this.structure.observe(id, [member], options, ledger));
  }
}

/** A held lock in a transaction. */
export class JoinedLock extends View<HeldLock> {
  /** Makes the commit a `ConflictError` unless the lock is still this owner's at that moment. */
  assertHeld(): Promise<void> {
    const lock = this.structure;
    return this.run('assertHeld', lock.id, (ledger) =>
      ledger.require(lock.owned, () => {
        throw lock.loss();
      }),
    );
  }
}
