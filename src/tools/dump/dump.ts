import { ConflictError, CorruptRecordError } from '../../common/errors';
import { readAhead } from '../../common/read-ahead';
import { NO_ARGS } from '../../engine/read/reader';
import { ID_INDEX } from '../../indexes/kinds/id';
import { idOfMember } from '../../indexes/member';
import { readSequence } from '../../records/ids/id-sequence';
import type { Layout } from '../../records/layout';
import type { Partition } from '../../records/partition';
import type { Table } from '../../records/table';
import { wrongType } from '../../redis/connection';
import { dateToText } from '../../schema/codec/date-text';
import { hashCodec } from '../../schema/codec/hash';
import { toJson } from '../../schema/codec/json';
import type { Row } from '../../schema/codec/types';
import { sameStored } from '../../schema/reconcile';
import { elements, RawReader, type Raw, type Reading } from '../import/raw-reader';
import type { DumpLine, RawJson, RecordLine, SectionLine } from './format';

/** A record that could not be read, and so is not in the dump. */
export interface Unreadable {
  readonly entity: string;
  readonly id: string;
  readonly reason: string;
}

type Entry = RecordLine | Unreadable | undefined;

/** A step reads at most this many records, and fewer where they would pass this much text. */
const STEP_RECORDS = 250;
const STEP_BYTES = 4 * 1024 * 1024;

const rawToJson = (raw: Raw): RawJson =>
  typeof raw === 'string' ? raw : { base64: raw.toString('base64') };

function recordLine({ schema }: Layout, row: Row, expires: number | null): RecordLine {
  const record = toJson({ kind: 'object', fields: schema.fields }, row);
  return { of: schema.name, record, expires: expires === null ? undefined : dateToText(expires) };
}

function unreadable({ schema }: Layout, id: string, error: unknown): Unreadable {
  if (!(error instanceof CorruptRecordError)) throw error;
  return { entity: schema.name, id, reason: error.message };
}

/** Hashes are read whole, since the codec asks only for the fields that it knows. */
async function readHashes(raw: RawReader, layout: Layout, partition: Partition, ids: string[]) {
  const codec = hashCodec(layout.schema);
  const slots = new Map<Raw, number>(codec.fields.map((name, hashtag) => [name, hashtag]));
  const keys = ids.map((id) => partition.locate(id).key);
  const lineOf = (reading: Reading<unknown>, key: string): RecordLine | undefined => {
    if (reading === 'wrong type') throw wrongType(key);
    const pairs = elements<Raw>(reading?.reply);
    const values = new Array<string | null>(slots.size).fill(null);
    const extra: RawJson[] = [];
    for (let at = 0; at < pairs.length; at += 2) {
      const hashtag = slots.get(pairs[at]);
      if (hashtag !== undefined) values[hashtag] = pairs[at + 1].toString();
      else extra.push(rawToJson(pairs[at]), rawToJson(pairs[at + 1]));
    }
    const stored = codec.decode(values);
    if (!stored) return undefined;
    const line = recordLine(layout, stored.row, reading!.expires);
    return extra.length > 0 ? { ...line, extra } : line;
  };
  return (await raw.read('HGETALL', keys, NO_ARGS, partition.reader)).map((reading, at): Entry => {
    try {
      return lineOf(reading, keys[at]);
    } catch (error) {
      return unreadable(layout, ids[at], error);
    }
  });
}

async function readBlobs(
  raw: RawReader,
  layout: Layout,
  partition: Partition,
  ids: string[],
): Promise<Entry[]> {
  const keys = layout.schema.buckets ? [] : ids.map((id) => partition.locate(id).key);
  try {
    const [records, readings] = await Promise.all([
      layout.records.load(ids),
      raw.read('STRLEN', keys, NO_ARGS, partition.reader),
    ]);
    return records.map((stored, at) => {
      const reading = layout.schema.buckets ? { expires: null } : readings[at];
      if (reading === 'wrong type') throw wrongType(keys[at]);
      return stored && reading ? recordLine(layout, stored.row, reading.expires) : undefined;
    });
  } catch (error) {
    if (ids.length === 1 || !(error instanceof CorruptRecordError)) {
      return [unreadable(layout, ids[0], error)];
    }
    const entries: Entry[] = [];
    for (const id of ids) entries.push(...(await readBlobs(raw, layout, partition, [id])));
    return entries;
  }
}

/** A new index does not change how records read. Anything else would split the dump in two. */
function assertSameRecords(first: Layout, now: Layout): void {
  if (now === first) return;
  const sameVersion = (first.entry.version ?? 0) === (now.entry.version ?? 0);
  if (sameVersion && sameStored({ ...first.schema, indexes: [] }, { ...now.schema, indexes: [] }))
    return;
  throw new ConflictError(
    `The schema of ${now.schema.name} changed during the dump; run it again.`,
  );
}

async function* entriesOf(table: Table, first: Layout): AsyncGenerator<Entry[]> {
  const { schema, idType, partitions } = first;
  const raw = await RawReader.open(table.context.connection, partitions.all[0].keys.epoch);
  const read = schema.storage === 'hash' && !schema.buckets ? readHashes : readBlobs;
  let step = 16;
  for (const { number } of partitions.all) {
    let last: string | undefined;
    for (let done = false; !done;) {
      yield await table.attempt(async (layout) => {
        assertSameRecords(first, layout);
        const partition = layout.partitions.all[number];
        const members = await partition.tree(ID_INDEX).walk(last).take(step);
        const ids = members.map((member) => idOfMember(idType, member));
        const entries = ids.length > 0 ? await read(raw, layout, partition, ids) : [];
        done = members.length < step;
        last = members.at(-1);
        const bytes = JSON.stringify(entries.slice(-2)).length / 2;
        step = Math.min(Math.ceil(STEP_BYTES / bytes), STEP_RECORDS);
        return entries;
      });
    }
  }
}

async function sectionOf(table: Table, { schema, entry }: Layout): Promise<SectionLine> {
  const sequence = await readSequence(table);
  return { entity: schema.name, sequence, version: entry.version, schema };
}

/** The lines of a dump of some tables, a bounded number at a time. Each record is read atomically. */
export async function* dumpLines(
  tables: readonly Table[],
  onUnreadable: (record: Unreadable) => void | Promise<void>,
): AsyncGenerator<DumpLine[]> {
  const layouts = tables.map(({ layout }) => layout);
  yield [{ keywright: 'dump', format: Math.max(1, ...layouts.map(({ entry }) => entry.format)) }];
  let records = 0;
  for (const [at, table] of tables.entries()) {
    const layout = layouts[at];
    yield [await sectionOf(table, layout)];
    for await (const entries of readAhead(entriesOf(table, layout))) {
      const lines: RecordLine[] = [];
      for (const entry of entries) {
        if (entry && 'record' in entry) lines.push(entry);
        else if (entry) await onUnreadable(entry);
      }
      records += lines.length;
      yield lines;
    }
  }
  yield [{ end: 'dump', entities: tables.length, records }];
}
