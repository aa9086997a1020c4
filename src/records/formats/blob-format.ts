import type { Policy } from '../../common/policy';
import type { Predicate } from '../../engine/commit/call';
import { writeAt, type Location } from '../../engine/commit/location';
import type { Plan } from '../../engine/commit/plan';
import type { Reader } from '../../engine/read/reader';
import type { BlobCodec, Row } from '../../schema/codec/types';
import type { EntitySchema } from '../../schema/types';
import { decodeAt, KeyPerRecordFormat, type RecordFormat } from './record-format';

/** Stores each record as one encoded string. */
export class BlobFormat extends KeyPerRecordFormat implements RecordFormat {
  readonly recordKeyType: RecordFormat['recordKeyType'] = 'string';
  readonly checksEpoch = true;
  private readonly decode = (blob: unknown) => (blob ? this.codec.decode(blob as Buffer) : null);

  constructor(
    schema: EntitySchema,
    policy: Policy,
    protected readonly codec: BlobCodec,
  ) {
    super(schema, policy);
  }

  async load(reader: Reader, locations: Location[]) {
    const blobs = await reader.values(locations);
    return blobs.map((blob, i) => decodeAt(locations[i], this.decode, blob));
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

  write(plan: Plan, location: Location, before: Row | undefined, row: Row, stamp: string): void {
    const blob = this.codec.encode(row, stamp);
    this.checkSize(blob.length);
    plan.bytes += blob.length;
    const keepsTtl = before && this.supportsTtl;
    plan.run(
      keepsTtl
        ? { name: 'SET', key: location.key, args: [blob, 'KEEPTTL'] }
        : writeAt(location, blob),
    );
  }
}
