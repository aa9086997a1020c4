import { types } from 'node:util';
import { isRecord } from '../../common/values';
import { DELIMITED } from '../codec/protobuf-integers';
import { refuse } from '../validation-context';
import type { ScalarType } from './scalar-type';

/** A `Buffer`. It is copied on the way in and on the way out, since rows are shared. */
export const bytesType: ScalarType<Buffer> = {
  option: { value: Buffer, label: 'Buffer' },
  description: 'bytes',

  pack: (context) => (value) =>
    types.isUint8Array(value) ? Buffer.from(value) : refuse(context, 'must be a Buffer', value),
  unpack: (value) => Buffer.from(value),
  equals: (a, b) => a.equals(b),

  text: () => ({ write: bytesToText, read: bytesFromText }),
  toJson: bytesToText,
  fromJson: (json) => (typeof json === 'string' ? bytesFromText(json) : undefined),

  protobufTypes: ['bytes'],
  protobuf: () => ({
    wireType: DELIMITED,
    write: (writer, value: Buffer) => writer.bytes(value),
    read: (reader) => Buffer.from(reader.bytes()),
  }),

  indexPart: (value) => value.toString('hex'),
  fromIndexPart: (part) => Buffer.from(part, 'hex'),
  claimText: (value) => value.toString('hex'),

  parseInput(context, text, { bytes = 'raw' }) {
    if (bytes === 'raw') return Buffer.from(text);
    if (bytes === 'base64') return bytesFromText(text) ?? refuse(context, 'is not base64', text);
    const decoded = Buffer.from(text, 'hex');
    return decoded.length * 2 === text.length ? decoded : refuse(context, 'is not hex', text);
  },
  parseJsonInput(context, json, { bytes }) {
    const data = isRecord(json) && json.type === 'Buffer' && json.data;
    const isByte = (one: unknown) => one === ((one as number) & 255);
    if (Array.isArray(data) && data.every(isByte)) return Buffer.from(data);
    if (bytes && typeof json === 'string') return undefined;
    return refuse(context, 'is bytes in no known encoding; set `bytes` to base64, hex or raw');
  },
};

function bytesToText(value: Buffer): string {
  return value.toString('base64');
}

/** Reads canonical base64, or returns `undefined`. `Buffer.from` alone skips invalid characters. */
export function bytesFromText(text: string): Buffer | undefined {
  const bytes = Buffer.from(text, 'base64');
  return bytes.toString('base64') === text ? bytes : undefined;
}
