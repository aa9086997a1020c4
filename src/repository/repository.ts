import type { Explanation, Filter, Page, PageQuery, Query, Selected, Where } from '../query/types';
import type { DataKey, Patch } from '../schema/markers';
import { assertNarrow, changeMatches } from './bulk';
import { lifetimeOption, type WriteOptions } from './deadline';
import { toEntities } from './entities';
import { perLayout } from './mutations';
import { RecordRepository } from './record-repository';

/** The filter of a bulk change, which must name some records. */
export type BulkFilter<T> = Filter<T> & { where: Where<T> };

const remove = () => () => null;

/** The records of one entity: all that `RecordRepository` does, and queries. */
export class Repository<T extends object> extends RecordRepository<T> {
  /** Every match, unless `limit` is given. */
  find<Field extends DataKey<T> = never>(
    query: Query<T, Field> = {},
  ): Promise<Selected<T, Field>[]> {
    const { gate, finder, table } = this.session;
    return gate.run(
      async () => toEntities(table, await finder.find(query)) as Selected<T, Field>[],
    );
  }

  /** One page of matches, and the cursor for the next. */
  findPage<Field extends DataKey<T> = never>(
    query: PageQuery<T, Field>,
  ): Promise<Page<Selected<T, Field>>> {
    const { gate, finder, table } = this.session;
    return gate.run(async () => {
      const found = await finder.page(query);
      return { items: toEntities(table, found) as Selected<T, Field>[], cursor: found.cursor };
    });
  }

  /** Every match, read in bounded steps. */
  async *iterate<Field extends DataKey<T> = never>(
    query: Query<T, Field> = {},
  ): AsyncGenerator<Selected<T, Field>, void> {
    const { gate, finder, table } = this.session;
    const steps = finder.steps(query);
    for (;;) {
      const step = await gate.run(() => steps.next());
      if (step.done) return;
      yield* toEntities(table, step.value) as Selected<T, Field>[];
    }
  }

  /** The number of matches. */
  count(filter: Filter<T> = {}): Promise<number> {
    const { gate, finder } = this.session;
    return gate.run(() => finder.count(filter));
  }

  /** Which index a query would read, between which bounds, and what is left to filter. */
  explain(query: Query<T, DataKey<T>> = {}): Promise<Explanation> {
    const { gate, finder } = this.session;
    return gate.run(() => finder.explain(query));
  }

  /** Patches every match, each atomically, and returns their number. */
  updateMany(filter: BulkFilter<T>, patch: Patch<T>, options?: WriteOptions): Promise<number> {
    const { session } = this;
    return session.gate.run(() => {
      assertNarrow(session, filter);
      const change = perLayout(session.table.layout, ({ mapper }) => mapper.patch(patch));
      return changeMatches(session, filter, change, lifetimeOption(session.table, options));
    });
  }

  /** Deletes every match, each atomically, and returns their number. */
  deleteMany(filter: BulkFilter<T>): Promise<number> {
    const { session } = this;
    return session.gate.run(() => {
      assertNarrow(session, filter);
      return changeMatches(session, filter, remove);
    });
  }

  /** Deletes every record, in bounded steps, and returns their number. */
  deleteAll(): Promise<number> {
    const { session } = this;
    return session.gate.run(() => changeMatches(session, {}, remove));
  }
}
