/** What each structure offers inside a transaction. The methods mean what the structure's own do. */
import { ConflictError, ValidationError } from '../../errors';
import type { WriteOptions } from '../../repository/deadline';
import type { Id } from '../../schema/types';
import type { Cache } from '../cache';
import type { Definition } from '../core/definition';
import { wholeOf } from '../core/increment';
import type { Keyed } from '../core/keyed';
import type { Write } from '../core/write';
import type { Counter } from '../counter';
import type { HeldLock } from '../held-lock';
import type { Leaderboard } from '../leaderboard';
import type { List } from '../list';
import type { MapStructure } from '../map';
import { Message } from '../message';
import type { Queue } from '../queue';
import type { SetStructure } from '../set';
import type { UniqueCounter } from '../unique-counter';
import type { Ledger } from './ledger';

abstract class View<Structure> {
  /** @internal */
  protected readonly structure: Structure & { readonly definition: Definition };
  /** @internal */
  protected readonly ledger: Ledger;

  /** @internal */
  constructor(structure: Structure & { readonly definition: Definition }, ledger: Ledger) {
    this.structure = structure;
    this.ledger = ledger;
  }

  /** @internal */
  protected run<T>(operation: string, id: Id, call: () => T | Promise<T>): Promise<T> {
    return this.ledger.run(this.structure.definition, operation, id, call);
  }

  /** @internal */
  protected write(operation: string, id: Id, make: () => Write): Promise<void> {
    return this.run(operation, id, () => this.ledger.write(make()));
  }
}

abstract class KeyedView<Structure extends Keyed> extends View<Structure> {
  delete(id: Id): Promise<void> {
    return this.run('delete', id, () => this.ledger.clear(this.structure.deletion(id)));
  }

  /** @internal */
  protected read(command: string, id: Id, field?: string): Promise<string | null> {
    const { structure } = this;
    return this.ledger.read(structure.definition, command, structure.keyOf(id), field);
  }
}

/** A cache in a transaction. */
export class JoinedCache<T> extends KeyedView<Cache<T>> {
  set(id: Id, value: T, options?: WriteOptions): Promise<void> {
    return this.write('set', id, () => this.structure.setting(id, value, options));
  }
}

/** A counter in a transaction. */
export class JoinedCounter extends KeyedView<Counter> {
  get(id: Id): Promise<number> {
    const { structure } = this;
    const { label } = structure.definition;
    return this.run('get', id, async () =>
      wholeOf(label, structure.keyOf(id), await this.read('get', id)),
    );
  }

  increment(id: Id, by = 1, options?: WriteOptions): Promise<number> {
    return this.run('increment', id, () =>
      this.ledger.increment(this.structure.incrementing(id, by, options)),
    );
  }
}

/** A map in a transaction. It reads no Buffer or protobuf values. */
export class JoinedMap<T> extends KeyedView<MapStructure<T>> {
  get(id: Id, field: Id): Promise<T | null> {
    const map = this.structure;
    return this.run('get', id, async () => {
      this.assertText();
      const text = await this.read('hget', id, map.nameOf(field));
      return text === null ? null : map.values.decode(text, map.keyOf(id));
    });
  }

  entries(id: Id): Promise<Map<string, T>> {
    const map = this.structure;
    return this.run('entries', id, async () => {
      this.assertText();
      const key = map.keyOf(id);
      const entries = new Map<string, T>();
      for (const [field, text] of await this.ledger.readHash(map.definition, key)) {
        if (text !== null) entries.set(field, map.values.decode(text, key));
      }
      return entries;
    });
  }

  set(id: Id, field: Id, value: T, options?: WriteOptions): Promise<void> {
    const map = this.structure;
    return this.run('set', id, () => {
      const raw = map.values.encode(value);
      this.ledger.put(map.setting(id, field, raw, options), map.nameOf(field), raw.toString());
    });
  }

  increment(id: Id, field: Id, by = 1, options?: WriteOptions): Promise<number> {
    const map = this.structure;
    return this.run('increment', id, () =>
      this.ledger.increment(map.incrementing(id, field, by, options)),
    );
  }

  remove(id: Id, field: Id): Promise<void> {
    const map = this.structure;
    return this.run('remove', id, () =>
      this.ledger.put(map.removal(id, field), map.nameOf(field), null),
    );
  }

  private assertText(): void {
    const { values, definition } = this.structure;
    if (!values.binary) return;
    const entity = definition.label;
    const message = `A transaction cannot check the binary values of ${entity}; read them outside it, or store them as JSON.`;
    throw new ValidationError(message, { entity });
  }
}

/** A list in a transaction. */
export class JoinedList<T> extends KeyedView<List<T>> {
  push(id: Id, value: T, options?: WriteOptions): Promise<void> {
    return this.write('push', id, () => this.structure.pushing(id, [value], options));
  }

  pushMany(id: Id, values: readonly T[], options?: WriteOptions): Promise<void> {
    return this.write('pushMany', id, () => this.structure.pushing(id, values, options));
  }
}

/** A queue in a transaction. */
export class JoinedQueue<T> extends View<Queue<T>> {
  push(id: Id, value: T): Promise<void> {
    return this.write('push', id, () => this.structure.pushing(id, [value]));
  }

  pushMany(id: Id, values: readonly T[]): Promise<void> {
    return this.write('pushMany', id, () => this.structure.pushing(id, values));
  }

  /** Acknowledges with the commit, which is a `ConflictError` if the message has returned. */
  ack(message: Message<T>): Promise<void> {
    if (!(message instanceof Message)) {
      const entity = this.structure.definition.label;
      const text = `ack on ${entity} needs a message that take gave; check it for null first.`;
      return Promise.reject(new ValidationError(text, { entity }));
    }
    const { line, ticket } = message;
    const entity = line.definition.label;
    return this.ledger.run(line.definition, 'ack', line.id, () => {
      this.ledger.require(line.held(ticket), () => {
        const text = `A message of ${entity} is no longer this consumer's; raise ackWithin, or renew it in time.`;
        throw new ConflictError(text, { entity, id: line.id });
      });
      this.ledger.write(line.removal([ticket]));
    });
  }
}

/** A set in a transaction. */
export class JoinedSet<T> extends KeyedView<SetStructure<T>> {
  has(id: Id, member: T): Promise<boolean> {
    const { values } = this.structure;
    return this.run(
      'has',
      id,
      async () => (await this.read('sismember', id, values.encode(member))) !== null,
    );
  }

  add(id: Id, member: T, options?: WriteOptions): Promise<void> {
    const set = this.structure;
    return this.run('add', id, () =>
      this.ledger.put(set.adding(id, [member], options), set.values.encode(member), '1'),
    );
  }

  remove(id: Id, member: T): Promise<void> {
    const set = this.structure;
    return this.run('remove', id, () =>
      this.ledger.put(set.removal(id, member), set.values.encode(member), null),
    );
  }
}

/** A leaderboard in a transaction. */
export class JoinedLeaderboard<T> extends KeyedView<Leaderboard<T>> {
  score(id: Id, member: T): Promise<number | null> {
    return this.run('score', id, async () => {
      const text = await this.read('zscore', id, this.structure.values.encode(member));
      return text === null ? null : Number(text);
    });
  }

  increment(id: Id, member: T, by = 1, options?: WriteOptions): Promise<number> {
    const board = this.structure;
    return this.run('increment', id, () =>
      this.ledger.increment(board.incrementing(id, member, by, options)),
    );
  }

  set(id: Id, member: T, score: number, options?: WriteOptions): Promise<void> {
    const board = this.structure;
    return this.run('set', id, () => {
      const write = board.setting(id, member, score, options);
      this.ledger.put(write, board.values.encode(member), String(score));
    });
  }

  remove(id: Id, member: T): Promise<void> {
    const board = this.structure;
    return this.run('remove', id, () =>
      this.ledger.put(board.removal(id, member), board.values.encode(member), null),
    );
  }
}

/** A unique counter in a transaction. */
export class JoinedUniqueCounter<T> extends KeyedView<UniqueCounter<T>> {
  add(id: Id, member: T, options?: WriteOptions): Promise<void> {
    return this.write('add', id, () => this.structure.adding(id, [member], options));
  }
}

/** A held lock in a transaction. */
export class JoinedLock extends View<HeldLock> {
  /** Makes the commit a `ConflictError` unless the lock is still this owner's at that moment. */
  assertHeld(): Promise<void> {
    const lock = this.structure;
    return this.run('assertHeld', lock.id, () =>
      this.ledger.require(lock.owned, () => {
        throw lock.loss();
      }),
    );
  }
}
