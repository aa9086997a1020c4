import type { Policy } from '../../common/policy';
import { jsonCodec } from '../../schema/codec/json';
import { protobufCodec } from '../../schema/codec/protobuf';
import type { EntitySchema } from '../../schema/types';
import { BlobFormat } from './blob-format';
import { BucketFormat } from './bucket-format';
import { HashFormat } from './hash-format';
import type { RecordFormat } from './record-format';

/** The format that an entity's `storage` and `buckets` call for. */
export function createFormat(schema: EntitySchema, policy: Policy): RecordFormat {
  const protobuf = schema.storage === 'protobuf';
  if (schema.buckets) {
    return new BucketFormat(schema, policy, protobuf ? protobufCodec(schema) : jsonCodec(schema));
  }
  return protobuf
    ? new BlobFormat(schema, policy, protobufCodec(schema))
    : new HashFormat(schema, policy);
}
