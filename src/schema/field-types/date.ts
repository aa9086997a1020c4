import { types } from 'node:util';
import { dateFromText, dateToText } from '../codec/date-text';
import { DELIMITED, fromLong, INTEGER_64_NAMES, VARINT } from '../codec/protobuf-integers';
import { enterDelimited, integerCodec, TIMESTAMP } from '../codec/protobuf-values';
import { integerPart, safeIntegerOfPart } from '../codec/sortable-text';
import type { ValueCodec } from '../codec/types';
import { refuse, type ValidationContext } from '../validation-context';
import { numberFromText } from './number';
import type { InputFormat, RejectValue, ScalarType } from './scalar-type';

const MAX_TIME = 8.64e15;
/** A Timestamp covers the years 1 to 9999. */
const TIMESTAMP_FROM = -62_135_596_800_000;
const TIMESTAMP_UNTIL = 253_402_300_800_000;

const ISO_DATE =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(?:\.(\d+))?)? ?(Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)?)?$/;

/** A `Date`. Its row form is its milliseconds since 1970. */
export const dateType: ScalarType<number> = {
  option: { value: Date, label: 'Date' },
  description: 'a date',

  pack: (context) => (value) => {
    const time = value instanceof Date || types.isDate(value) ? value.getTime() : NaN;
    return Number.isNaN(time) ? refuse(context, 'must be a valid Date', value) : time;
  },
  unpack: (time) => new Date(time),
  bounds: {
    fromOption: (option) => (option instanceof Date ? String(option.getTime()) : undefined),
    parse: Number,
    show: (text) => dateToText(Number(text)),
  },

  text: () => ({ write: dateToText, read: dateFromText }),
  toJson: dateToText,
  fromJson: (json) => (typeof json === 'string' ? dateFromText(json) : undefined),

  protobufTypes: [...INTEGER_64_NAMES, TIMESTAMP, 'string'],
  protobuf: ({ type }, reject) =>
    type === TIMESTAMP ? timestampCodec(reject) : integerCodec(type, reject, { limit: MAX_TIME }),

  indexPart: integerPart,
  fromIndexPart: safeIntegerOfPart,
  claimText: dateToText,

  parseInput: (context, text, format) => new Date(parseTime(context, text, format)),
  isNeverEmpty: true,
  checkArgument(context, text) {
    if (!/^[+-]?\d+-/.test(text)) refuse(context, 'needs a date such as 2024-02-01T09:30:00Z');
    if (!/[T ].*[Z+-]/.test(text)) {
      refuse(context, 'needs a time and a zone, such as 2024-02-01T00:00Z');
    }
  },
};

function timestampCodec(reject: RejectValue): ValueCodec {
  const SECONDS = (1 << 3) | VARINT;
  const NANOS = (2 << 3) | VARINT;
  const fits = (time: number) => time >= TIMESTAMP_FROM && time < TIMESTAMP_UNTIL;
  return {
    wireType: DELIMITED,
    write(writer, time: number) {
      if (!fits(time)) reject(new Date(time));
      const seconds = Math.floor(time / 1000);
      const nanos = (time - seconds * 1000) * 1e6;
      writer.fork();
      if (seconds !== 0) writer.uint32(SECONDS).int64(seconds);
      if (nanos !== 0) writer.uint32(NANOS).int32(nanos);
      writer.ldelim();
    },
    read(reader) {
      const outer = enterDelimited(reader);
      let seconds = 0;
      let nanos = 0;
      while (reader.pos < reader.len) {
        const key = reader.tag();
        if (key === SECONDS) seconds = Number(fromLong(reader.int64()));
        else if (key === NANOS) nanos = reader.int32();
        else return undefined;
      }
      reader.len = outer;
      const time = seconds * 1000 + Math.floor(nanos / 1e6);
      return nanos >= 0 && nanos < 1e9 && fits(time) ? time : undefined;
    },
  };
}

function offsetMinutes(zone: string): number {
  if (zone === 'Z') return 0;
  const minutes = Number(zone.slice(1, 3)) * 60 + Number(zone.slice(3).replace(':', ''));
  return zone[0] === '-' ? -minutes : minutes;
}

function parseTime(
  context: ValidationContext,
  text: string,
  { dates, utcOffset }: InputFormat,
): number {
  const exact = dateFromText(text);
  if (exact !== undefined) return exact;
  const count = numberFromText(text);
  if (count !== undefined) {
    if (!dates)
      refuse(context, 'is a number in no known unit; set `dates` to seconds or milliseconds', text);
    return Math.round(dates === 'seconds' ? count * 1000 : count);
  }
  const [, day, clock = '00:00', second = '00', fraction = '', zone = utcOffset] =
    ISO_DATE.exec(text) ??
    refuse(context, 'is not an ISO 8601 date such as 2024-02-01T09:30:00Z', text);
  const local = dateFromText(`${day}T${clock}:${second}.${fraction.padEnd(3, '0').slice(0, 3)}Z`);
  if (local === undefined) refuse(context, 'is a date or time that does not exist', text);
  if (!zone) refuse(context, 'is a date with no time zone; add one, or set `utcOffset`', text);
  return local - offsetMinutes(zone) * 60_000;
}
