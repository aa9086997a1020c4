import { Reader, Writer } from 'protobufjs/minimal';
import { KeywrightError } from '../../common/errors';
import type { EntitySchema } from '../types';
import { unreadable, unstamped } from './corrupt';
import { DELIMITED } from './protobuf-integers';
import { fillAbsent, messageOf, readFields, writeFields } from './protobuf-message';
import { keyOf } from './protobuf-values';
import { STAMP_TAG, type BlobCodec, type BlobOptions, type Row } from './types';

const STAMP_KEY = keyOf(STAMP_TAG, DELIMITED);
/** Two bytes of key and one of length, as a stamp is under 128 characters. */
const STAMP_OFFSET = 3;
/** The stamp's key, and the length of a stamp that is only a revision. */
const HEADER = Buffer.from([(STAMP_KEY & 127) | 128, STAMP_KEY >> 7, 8]);
const LARGEST_KEPT_WRITER = 65_536;

/** The writer that encodes reuse. It is unset while in use, so a failed encode discards it. */
let idleWriter: Writer | undefined;

/** A record as a plain protobuf message, with the stamp first. */
export function protobufCodec(
  schema: EntitySchema,
  { stamped = true }: BlobOptions = {},
): BlobCodec {
  const message = messageOf(schema.fields, schema.name);
  return {
    stampOffset: STAMP_OFFSET,
    header: HEADER,
    encode(row, stamp) {
      const writer = idleWriter ?? Writer.create();
      idleWriter = undefined;
      if (stamp !== '') writer.uint32(STAMP_KEY).string(stamp);
      writeFields(message, writer, row);
      const blob = Buffer.allocUnsafe(writer.len);
      writer.finishInto(blob);
      if (blob.length <= LARGEST_KEPT_WRITER) idleWriter = writer.reset();
      return blob;
    },
    decode(blob) {
      const reader = Reader.create(blob);
      const row: Row = message.blank.slice();
      let stamp = '';
      try {
        if (startsWithStamp(blob)) stamp = reader.skip(2).stringVerify();
        if (stamped && stamp === '') throw unstamped(schema.name);
        readFields(message, reader, row);
      } catch (error) {
        throw error instanceof KeywrightError ? error : unreadable(schema.name, 'protobuf');
      }
      fillAbsent(message, row, stamp === '');
      return { row, stamp };
    },
  };
}

function startsWithStamp(blob: Buffer): boolean {
  return blob[0] === HEADER[0] && blob[1] === HEADER[1];
}
