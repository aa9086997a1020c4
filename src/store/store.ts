import { checkTables, type CheckOptions } from '../check/check';
import type { CheckReport } from '../check/report';
import { Context, type ConnectionOptions } from '../context';
import { SchemaError, ValidationError } from '../errors';
import { Repository } from '../repository/repository';
import { Sessions, type EntitiesOptions } from '../repository/sessions';
import { buildEntities } from '../schema/build';
import type { Class } from '../schema/types';
import { Structures } from '../structures/structures';
import { runTransaction, type Transaction } from '../transaction/transaction';

export interface StoreOptions extends ConnectionOptions, EntitiesOptions {}

/** Entities and structures under one prefix, on one connection. */
export class Store extends Structures {
  /** @internal */
  readonly sessions: Sessions;
  private readonly repositories = new Map<Class, unknown>();

  private constructor(context: Context, sessions: Sessions) {
    super(context);
    this.sessions = sessions;
  }

  /** Checks the classes, connects, and compares the classes with what is stored. */
  static async open(options: StoreOptions): Promise<Store> {
    if (typeof options !== 'object' || options === null) {
      throw new ValidationError('Store.open takes { redis, prefix, entities, policy }.');
    }
    const models = buildEntities(options.entities ?? []);
    const context = await Context.open(options);
    try {
      const store = new Store(context, new Sessions(context, models, options));
      await store.start();
      return store;
    } catch (error) {
      await context.close();
      throw error;
    }
  }

  /** An entity's repository. */
  repository<T extends object>(target: Class<T>): Repository<T> {
    if (!this.repositories.has(target)) {
      this.repositories.set(target, new Repository<T>(this.sessions.of(target)));
    }
    return this.repositories.get(target) as Repository<T>;
  }

  /**
   * Runs a function whose writes commit together or not at all. It runs again if something that
   * it read has changed by then, so it should have no other effects.
   */
  transaction<R>(body: (tx: Transaction) => R | Promise<R>): Promise<R> {
    const { context } = this;
    return context.gate.run(() =>
      runTransaction(context, (target) => this.sessions.of(target), body),
    );
  }

  /** Compares every record with every index, while writers run. With `repair` it mends them. */
  check(options?: CheckOptions): Promise<CheckReport> {
    const tables = this.sessions.all.map(({ table }) => table);
    return this.context.gate.run(() => checkTables(tables, options));
  }

  /** Finishes the operations in progress, then closes the connections that the store made. */
  close(): Promise<void> {
    return this.context.close();
  }

  private async start(): Promise<void> {
    const { context } = this;
    const sessions = this.sessions.all;
    await context.eviction.assertSafe();
    const problems = (await Promise.all(sessions.map(({ table }) => table.problems()))).flat();
    for (const { name, ttl } of sessions.map(({ table }) => table.declared)) {
      if (context.policy.strict && ttl === undefined) {
        problems.push(`The strict policy needs a deadline on ${name}; give @Entity a ttl.`);
      }
    }
    if (problems.length > 0) throw new SchemaError(problems);
    await Promise.all(sessions.map((session) => session.open()));
  }
}
