import type { Policy } from '../../common/policy';
import { fromPttl, type Ttl } from '../../common/ttl';
import type { Predicate } from '../../engine/commit/call';
import { writeAt, type Location } from '../../engine/commit/location';
import type { Plan } from '../../engine/commit/plan';
import { NO_ARGS, plainRead, type Reader } from '../../engine/read/reader';
import type { BlobCodec, Row } from '../../schema/codec/types';
import type { EntitySchema } from '../../schema/types';
import { decodeAt, KeyPerRecordFormat, type RecordFormat, type RecordRead } from './record-format';

/** Stores each record as one encoded string. */
export class BlobFormat extends KeyPerRecordFormat implements RecordFormat {
  readonly recordKeyType: RecordFormat['recordKeyType'] = 'string';
  readonly checksEpoch = true;
  private readonly decode = (blob: unknown) => (blob ? this.codec.decode(blob as Buffer) : null);
  private readonly read = { name: 'GET', args: NO_ARGS, binary: true, decode: this.decode };

  constructor(
    schema: EntitySchema,
    policy: Policy,
    protected readonly codec: BlobCodec,
  ) {
    super(schema, policy);
  }

  async load(reader: Reader, locations: Location[]) {
    const blobs = await reader.values(locations, true);
    return blobs.map((blob, i) => {
      if (blob) this.observeSize?.(locations[i], blob.length);
      return decodeAt(locations[i], this.decode, blob);
    });
  }

  recordRead(): RecordRead | undefined {
    return this.sharesKeys ? undefined : this.read;
  }

  async remainingTtl(reader: Reader, { key }: Location): Promise<Ttl | undefined> {
    // STRLEN is there to fail on a key of another type.
    const [left] = await reader.text(['PTTL', 'STRLEN'].map((name) => plainRead({ name, key })));
    return fromPttl(left);
  }

  assertNoForeignData(reader: Reader, location: Location): Promise<void> {
    return reader.assertString(location);
  }

  preservesUnknown(unknown: unknown): boolean {
    return this.schema.storage !== 'protobuf' || Buffer.isBuffer(unknown);
  }

  hasStamp({ key }: Location, stamp: string): Predicate {
    const offset = this.codec.stampOffset;
    const args = [String(offset), String(offset + stamp.length - 1)];
    return { read: { name: 'GETRANGE', key, args }, equals: stamp };
  }

  isLastingRecord({ key }: Location): Predicate[] {
    const { header } = this.codec;
    const args = ['0', String(header.length - 1)];
    return [{ read: { name: 'GETRANGE', key, args }, startsWith: header }];
  }

  write(plan: Plan, location: Location, before: Row | undefined, row: Row, stamp: string): void {
    const blob = this.codec.encode(row, stamp);
    this.checkSize(blob.length);
    plan.bytes += blob.length;
    this.observeSize?.(location, blob.length);
    const keepsTtl = before && this.supportsTtl;
    plan.run(
      keepsTtl
        ? { name: 'SET', key: location.key, args: [blob, 'KEEPTTL'] }
        : writeAt(location, blob),
    );
  }

  /** Called with the size of each blob that is read or written. */
  protected observeSize?(location: Location, bytes: number): void;
}
