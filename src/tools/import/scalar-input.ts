/** Turns other programs' text into values. What could be read in two ways is refused. */
import { dateFromText } from '../../schema/codec/date-text';
import {
  bigintFromText,
  bytesFromText,
  numberFromText,
  type LeafType,
} from '../../schema/codec/scalar-text';
import { refuse, type Site } from '../../schema/mapping/site';
import { losesDigits, parseExactJson } from './exact-json';
import type { Spelling } from './options';

const BOOLEANS = new Map([
  ['true', true],
  ['1', true],
  ['false', false],
  ['0', false],
]);

const ISO_DATE =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(?:\.(\d+))?)? ?(Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)?)?$/;

function numberOf(site: Site, text: string): number {
  const value = numberFromText(text) ?? refuse(site, 'is not a number', text);
  return losesDigits(text) ? refuse(site, 'has more digits than a number keeps', text) : value;
}

function offsetMinutes(zone: string): number {
  if (zone === 'Z') return 0;
  const minutes = Number(zone.slice(1, 3)) * 60 + Number(zone.slice(3).replace(':', ''));
  return zone[0] === '-' ? -minutes : minutes;
}

function timeOf(site: Site, text: string, { dates, utcOffset }: Spelling): number {
  const exact = dateFromText(text);
  if (exact !== undefined) return exact;
  const count = numberFromText(text);
  if (count !== undefined) {
    if (!dates)
      refuse(site, 'is a number in no known unit; set `dates` to seconds or milliseconds', text);
    return Math.round(dates === 'seconds' ? count * 1000 : count);
  }
  const [, day, clock = '00:00', second = '00', fraction = '', zone = utcOffset] =
    ISO_DATE.exec(text) ??
    refuse(site, 'is not an ISO 8601 date such as 2024-02-01T09:30:00Z', text);
  const local = dateFromText(`${day}T${clock}:${second}.${fraction.padEnd(3, '0').slice(0, 3)}Z`);
  if (local === undefined) refuse(site, 'is a date or time that does not exist', text);
  if (!zone) refuse(site, 'is a date with no time zone; add one, or set `utcOffset`', text);
  return local - offsetMinutes(zone) * 60_000;
}

function bytesOf(site: Site, text: string, { bytes = 'raw' }: Spelling): Buffer {
  if (bytes === 'raw') return Buffer.from(text);
  if (bytes === 'base64') return bytesFromText(text) ?? refuse(site, 'is not base64', text);
  const decoded = Buffer.from(text, 'hex');
  return decoded.length * 2 === text.length ? decoded : refuse(site, 'is not hex', text);
}

/** The value, as a user's object holds it, that some text stands for. */
export function scalarOf(site: Site, type: LeafType, text: string, spelling: Spelling): unknown {
  switch (type.kind) {
    case 'string':
      return text;
    case 'number':
    case 'int':
      return numberOf(site, text);
    case 'bigint':
      return bigintFromText(text) ?? refuse(site, 'is not an integer', text);
    case 'boolean':
      return BOOLEANS.get(text.toLowerCase()) ?? refuse(site, 'is not true, false, 1 or 0', text);
    case 'date':
      return new Date(timeOf(site, text, spelling));
    case 'bytes':
      return bytesOf(site, text, spelling);
    case 'json': {
      const json = parseExactJson(text);
      return json === undefined ? refuse(site, 'is not JSON', text) : json;
    }
    case 'enum': {
      const members = type.values.filter((member) => String(member) === text);
      if (members.length > 1) refuse(site, 'could be a string or a number of its enum', text);
      return members[0] ?? refuse(site, 'is not a member of its enum', text);
    }
  }
}
