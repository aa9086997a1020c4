import type { Stored } from '../schema/codec/types';
import type { Context } from '../engine/context';
import { LimitError } from '../common/errors';
import { IndexCodec } from '../indexes/kinds/ordered';
import { partOf } from '../indexes/member';
import { partitionOf } from '../engine/keys/entity-keys';
import { createMapper } from '../schema/mapping/mapper';
import type { Mapper } from '../schema/mapping/types';
import { toId } from '../schema/mapping/values';
import type { EntityModel } from '../schema/build/entities';
import type { EntitySchema, FieldSchema, FieldType, Id } from '../schema/types';
import type { Cataloged } from './catalog/catalog';
import type { Claim } from './claims/claim';
import { EpochLease } from './epoch-lease';
import { recordFormat, type RecordFormat } from './formats/record-format';
import { RestrictedShard } from './restricted-partition';
import { isBehind } from './catalog/schema-version';
import { Shard } from './partition';

/** The most records in one request, and the most that one call has in flight. */
const LOAD_CHUNK = 128;
const LOAD_WINDOW = 1024;

/** The table that a layout serves. The layouts of a migration's own work have none. */
export interface LayoutOwner {
  readonly declared: EntitySchema;
  readonly model?: EntityModel;
  onExpiring(): void;
  /** Refuses a value of an unbuilt unique index if a record other than `releaser` holds it. */
  assertUnheld?(claim: Claim, releaser: string | undefined): Promise<void>;
}

/**
 * Everything that follows from one version of an entity's schema. A change of the stored schema
 * makes a new layout. Below the repository, an id is always its text.
 */
export class Layout {
  readonly mapper: Mapper<object>;
  readonly records: RecordFormat;
  /** The indexes that writes keep. */
  readonly indexes: readonly IndexCodec[];
  readonly shards: readonly Shard[];
  /** Where in a row the field of each role is, or -1. */
  readonly at: Readonly<Record<NonNullable<FieldSchema['role']>, number>>;
  readonly idType: FieldType;
  readonly epoch: number;
  readonly rebuilding: readonly string[];
  /** Whether the records have had a transform that the class does not expect, so it may not write. */
  readonly behind: boolean;
  private readonly lease: EpochLease | undefined;

  constructor(
    readonly context: Context,
    readonly schema: EntitySchema,
    /** What Redis held when it was made. */
    readonly entry: Cataloged,
    readonly owner?: LayoutOwner,
  ) {
    const { policy } = context;
    const onExpiring = () => owner?.onExpiring();
    this.behind = owner !== undefined && isBehind(owner.declared, entry.version);
    this.epoch = entry.epoch;
    this.lease = schema.storage === 'hash' && !schema.buckets ? new EpochLease() : undefined;
    this.rebuilding = entry.rebuilding ?? [];
    const at = (role: FieldSchema['role']) => schema.fields.findIndex((f) => f.role === role);
    this.at = {
      id: at('id'),
      version: at('version'),
      createdAt: at('createdAt'),
      updatedAt: at('updatedAt'),
    };
    this.idType = schema.fields[this.at.id].type;
    this.mapper = createMapper(schema, owner?.model, policy);
    this.records = recordFormat(schema, policy);
    this.indexes = schema.indexes
      .filter((index) => index.state !== 'dropping')
      .map((index) => new IndexCodec(schema, index, policy));
    // The entry's schema says where the keys are.
    const placed = { ...entry, schema: { ...entry.schema, pages: schema.pages } };
    this.shards = Array.from({ length: schema.partitions }, (_, partition) =>
      entry.rebuilding || entry.conversion
        ? new RestrictedShard(context, placed, partition, onExpiring)
        : new Shard(context, placed.schema, String(entry.epoch), partition, onExpiring),
    );
  }

  /** The partition of an id, or of a unique value. */
  shardOf(text: string): Shard {
    return this.shards[partitionOf(text, this.shards.length)];
  }

  /** Checks an id from a user, and gives its text. */
  idText(input: unknown): string {
    const text = String(toId(this.schema, input));
    const limit = this.context.policy.maxKeyBytes;
    if (text.length * 3 > limit && Buffer.byteLength(text) > limit) {
      throw new LimitError(
        `An id of ${this.schema.name} is over ${limit} bytes; shorten it or raise policy.maxKeyBytes.`,
      );
    }
    return text;
  }

  idValue(text: string): Id {
    const { kind } = this.idType;
    return kind === 'string' ? text : kind === 'bigint' ? BigInt(text) : Number(text);
  }

  /** How an id ends each of its index members. */
  idPart(text: string): string {
    return partOf(this.idType, this.idValue(text), false);
  }

  /** One record or null for each id. With `positions`, other top-level fields may be unset. */
  load(ids: readonly string[], positions?: readonly number[]): Promise<(Stored | null)[]> {
    if (ids.length === 1 || (ids.length <= LOAD_CHUNK && this.shards.length === 1)) {
      return this.loadFrom(this.shardOf(ids[0] ?? ''), ids, positions);
    }
    return this.loadMany(ids, positions);
  }

  private loadFrom(shard: Shard, ids: readonly string[], positions?: readonly number[]) {
    const cells = ids.map((id) => shard.keys.record(id));
    const records = this.records.load(shard.reader, cells, positions);
    return this.lease?.cover(shard, records) ?? records;
  }

  private async loadMany(ids: readonly string[], positions?: readonly number[]) {
    const records = new Array<Stored | null>(ids.length);
    const fill = async (shard: Shard, places: number[]) => {
      const some = places.map((place) => ids[place]);
      const loaded = await this.loadFrom(shard, some, positions);
      places.forEach((place, i) => (records[place] = loaded[i]));
    };
    for (let start = 0; start < ids.length; start += LOAD_WINDOW) {
      const requests: [Shard, number[]][] = [];
      const open = new Map<Shard, number[]>();
      for (let place = start; place < Math.min(ids.length, start + LOAD_WINDOW); place++) {
        const shard = this.shardOf(ids[place]);
        let places = open.get(shard);
        if (!places || places.length === LOAD_CHUNK) {
          open.set(shard, (places = []));
          requests.push([shard, places]);
        }
        places.push(place);
      }
      await Promise.all(requests.map(([shard, places]) => fill(shard, places)));
    }
    return records;
  }
}
