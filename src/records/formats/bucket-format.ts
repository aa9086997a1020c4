import { LimitError, SchemaError } from '../../common/errors';
import { MAX_ELEMENTS } from '../../common/policy';
import type { Ttl } from '../../common/ttl';
import type { Predicate } from '../../engine/commit/call';
import { existsAt, readAt, type Location } from '../../engine/commit/location';
import type { Plan, SizedPredicate } from '../../engine/commit/plan';
import type { EntityKeys } from '../../engine/keys/entity-keys';
import { hashText } from '../../engine/keys/hash';
import { plainRead, type Reader } from '../../engine/read/reader';
import type { Row } from '../../schema/codec/types';
import { BlobFormat } from './blob-format';

/** A full batch of guards on smaller blobs than this reads about a megabyte. */
const LARGE_BLOB_BYTES = 8192;
const MAX_LARGE_BLOBS = 10_000;

/** Stores blobs and claims as fields of a fixed number of shared hashes, to save memory. */
export class BucketFormat extends BlobFormat {
  override readonly recordKeyType = 'hash';
  override readonly claimKeyType = 'hash';
  override readonly recordKeyKind = 'bucket';
  override readonly claimKeyKind = 'claimBucket';
  override readonly sharesKeys = true;
  override readonly supportsTtl = false;
  /** The sizes of the large records that were seen last, by id. A guard on a stamp reads the whole blob. */
  private readonly largeBlobs = new Map<string, number>();

  override locateRecord(keys: EntityKeys, id: string): Location {
    return { key: keys.bucket(this.bucketOf(id)), field: id };
  }

  override locateClaim(keys: EntityKeys, index: string, value: string): Location {
    return { key: keys.claimBucket(index, this.bucketOf(value)), field: value };
  }

  override async remainingTtl(reader: Reader, location: Location): Promise<Ttl | undefined> {
    const [exists] = await reader.text([plainRead(existsAt(location))]);
    return exists ? null : undefined;
  }

  override hasStamp(location: Location, stamp: string): SizedPredicate {
    const bytes = this.largeBlobs.get(location.field!);
    return { read: readAt(location), equals: stamp, offset: this.codec.stampOffset, bytes };
  }

  override isLastingRecord(location: Location): Predicate[] {
    const read = readAt(location);
    return [
      { read: { ...read, name: 'HSTRLEN' }, min: 0, max: LARGE_BLOB_BYTES },
      { read, startsWith: this.codec.header },
    ];
  }

  override write(plan: Plan, at: Location, before: Row | undefined, row: Row, stamp: string): void {
    super.write(plan, at, before, row, stamp);
    if (!before) this.expectSpace(plan, at);
  }

  expectSpace(plan: Plan, { key }: Location): void {
    const container = { key, sizeCommand: 'HLEN', min: 0 };
    plan.guards.push({ kind: 'capacity', container, growth: 1, onFailure: this.refuseFullBucket });
  }

  override assertSupportsTtl(): never {
    throw new SchemaError(
      `${this.schema.name} packs records in buckets, which take no deadline; use one or the other.`,
    );
  }

  protected override observeSize({ field }: Location, bytes: number): void {
    const { largeBlobs } = this;
    if (largeBlobs.size > 0) largeBlobs.delete(field!);
    if (bytes < LARGE_BLOB_BYTES) return;
    if (largeBlobs.size === MAX_LARGE_BLOBS) largeBlobs.delete(largeBlobs.keys().next().value!);
    largeBlobs.set(field!, bytes);
  }

  private readonly refuseFullBucket = (): never => {
    const { name, buckets } = this.schema;
    throw new LimitError(
      `A bucket of ${name} would pass ${MAX_ELEMENTS} elements; raise \`buckets\` in @Entity (it is ${buckets}), open the store with \`migrating: true\` and run store.migrate().`,
    );
  };

  /** The remainder of the hash chose the partition, so the quotient chooses the bucket. */
  private bucketOf(text: string): number {
    const { partitions, buckets = 1 } = this.schema;
    return Math.floor(hashText(text) / partitions) % buckets;
  }
}
