import { ConflictError, CorruptRecordError, SchemaError } from '../../common/errors';
import { awaitRetry, internalAttempts } from '../../common/retry';
import { writeAt } from '../../engine/commit/location';
import { Plan } from '../../engine/commit/plan';
import type { Context } from '../../engine/context';
import { EntityKeys, stagingOf } from '../../engine/keys/entity-keys';
import type { EntitySchema } from '../../schema/types';
import type { Conversion } from './conversion';
import { formatOf, isKnownFormat } from './format-version';

/** An entity's schema as Redis holds it. */
export interface CatalogEntry {
  readonly format: number;
  /** Rises with each change. Every partition holds a copy, on which its reads and writes guard. */
  readonly epoch: number;
  readonly schema: EntitySchema;
  /** The ordered indexes that a repair is filling again. Writes update them; reads are refused. */
  readonly rebuilding?: readonly string[];
  /** The version of the last transform that was applied to the records. */
  readonly version?: number;
  readonly conversion?: Conversion;
}

/** An entry, and the text to compare when replacing it. */
export interface StoredEntry extends CatalogEntry {
  readonly text: string;
}

/** The schemas stored under a prefix. */
export class Catalog {
  constructor(private readonly context: Context) {}

  /** The names of the entities that have been stored. */
  async names(): Promise<string[]> {
    const { connection, keyspace } = this.context;
    return [
      ...((await connection.call('smembers', [keyspace.entityNames.key])) as string[]),
    ].sort();
  }

  async read(entity: string): Promise<StoredEntry | undefined> {
    const { key } = this.context.keyspace.schemaOf(entity);
    const text = (await this.context.connection.call('get', [key])) as string | null;
    if (text === null) return undefined;
    let entry: CatalogEntry;
    try {
      entry = JSON.parse(text) as CatalogEntry;
    } catch {
      throw new CorruptRecordError(`The stored schema of ${entity} is not JSON.`, { key });
    }
    if (!isKnownFormat(entry.format)) {
      throw new SchemaError(`${entity} is stored in a newer format; upgrade Keywright.`);
    }
    return { ...entry, text };
  }

  /** Replaces `previous`, with an epoch above `after`. Undefined if another process was first. */
  async publish(
    previous: StoredEntry | undefined,
    content: Omit<CatalogEntry, 'format' | 'epoch'>,
    after = previous?.epoch ?? 0,
  ): Promise<StoredEntry | undefined> {
    const { name } = content.schema;
    if (!previous) {
      const { hashtag, key } = this.context.keyspace.entityNames;
      await this.tryCommit(new Plan(hashtag).run({ name: 'SADD', key, args: [name] }));
    }
    const format = formatOf(content, previous);
    // Using the clock keeps an epoch from being reused after the database was flushed.
    const entry = { ...content, format, epoch: Math.max(after + 1, Date.now()) };
    const text = JSON.stringify({ ...entry, text: undefined });
    const { hashtag, key } = this.context.keyspace.schemaOf(name);
    const stored = await this.swap(hashtag, key, previous?.text ?? null, text);
    return stored ? { ...entry, text } : undefined;
  }

  /** An entity's entry, once every partition has its epoch, so that no older plan can still run. */
  async current(entity: string): Promise<StoredEntry | undefined> {
    for (let attempt = 1, highest = 0; ; attempt++) {
      let entry = await this.read(entity);
      if (!entry) return undefined;
      // A partition is ahead of the schema: Redis lost the schema's last write.
      if (entry.epoch < highest) entry = await this.publish(entry, entry, highest);
      if (entry) {
        highest = await this.raisePartitions(entry);
        if (highest === entry.epoch) return entry;
      }
      await this.awaitRetry(attempt, entity);
    }
  }

  /** Raises each partition to an entry's epoch. Gives the highest epoch that any now has. */
  private async raisePartitions({ schema, epoch, conversion }: CatalogEntry): Promise<number> {
    const raise = async (keys: EntityKeys) => {
      for (let attempt = 1; ; attempt++) {
        const held = (await this.context.connection.call('get', [keys.epoch])) as string | null;
        if (Number(held) >= epoch) return Number(held);
        if (await this.swap(keys.hashtag, keys.epoch, held, String(epoch))) return epoch;
        await this.awaitRetry(attempt, schema.name);
      }
    };
    const placements = conversion
      ? [schema, conversion.target, stagingOf(conversion.target)]
      : [schema];
    const partitions = placements.flatMap((placement) =>
      Array.from(
        { length: placement.partitions },
        (_, i) => new EntityKeys(this.context.keyspace, placement, i),
      ),
    );
    return Math.max(...(await Promise.all(partitions.map(raise))));
  }

  private awaitRetry(attempt: number, entity: string): Promise<void> {
    const giveUp = () => new ConflictError(`The stored schema of ${entity} keeps changing.`);
    return awaitRetry(attempt, internalAttempts(this.context.policy), giveUp);
  }

  private swap(hashtag: string, key: string, from: string | null, to: string): Promise<boolean> {
    const plan = new Plan(hashtag).expectValue({ key }, from);
    // `overwrite` works on a full Redis, so a conversion that filled it can still be abandoned.
    return this.tryCommit(
      from === null ? plan.run(writeAt({ key }, to)) : plan.overwrite({ key }, to),
    );
  }

  private async tryCommit(plan: Plan): Promise<boolean> {
    return (await this.context.committer.tryCommit(plan)).failures.length === 0;
  }
}
