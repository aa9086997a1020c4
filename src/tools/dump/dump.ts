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
import { listOf } from '../../redis/replies';
import { dateToText } from '../../schema/codec/date-text';
import { hashCodec } from '../../schema/codec/hash';
import { toJson } from '../../schema/codec/json';
import type { Row } from '../../schema/codec/types';
import { sameStored } from '../../schema/reconcile';
import { RawReader, type KeyReading, type RawString } from '../raw-reader';
import type { DumpLine, RawJson, RecordLine, SectionLine } from './format';

/** A record that could not be read, and so is not in the dump. */
export interface UnreadableRecord {
  readonly entity: string;
  readonly id: string;
  readonly reason: string;
}

/** Undefined for a record that was deleted after its id was read. */
type ReadResult = RecordLine | UnreadableRecord | undefined;

/** A step reads at most this many records, and fewer where they would pass this much text. */
const STEP_RECORDS = 250;
const STEP_BYTES = 4 * 1024 * 1024;

const rawToJson = (raw: RawString): RawJson =>
  typeof raw === 'string' ? raw : { base64: raw.toString('base64') };

function recordLine({ schema }: Layout, row: Row, deadline: number | null): RecordLine {
  const record = toJson({ kind: 'object', fields: schema.fields }, row);
  return { of: schema.name, record, expires: deadline === null ? undefined : dateToText(deadline) };
}

function unreadable({ schema }: Layout, id: string, error: unknown): UnreadableRecord {
  if (!(error instanceof CorruptRecordError)) throw error;
  return { entity: schema.name, id, reason: error.message };
}

/** Reads with HGETALL, since an ordinary load would miss the fields that the schema lacks. */
async function readHashes(raw: RawReader, layout: Layout, partition: Partition, ids: string[]) {
  const codec = hashCodec(layout.schema);
  const positions = new Map<RawString, number>(
    codec.fields.map((name, position) => [name, position]),
  );
  const keys = ids.map((id) => partition.locate(id).key);
  const lineOf = (reading: KeyReading<unknown>, key: string): RecordLine | undefined => {
    if (reading === 'wrong type') throw wrongType(key);
    const pairs = listOf<RawString>(reading?.reply);
    const values = new Array<string | null>(positions.size).fill(null);
    const extra: RawJson[] = [];
    for (let at = 0; at < pairs.length; at += 2) {
      const position = positions.get(pairs[at]);
      if (position !== undefined) values[position] = pairs[at + 1].toString();
      else extra.push(rawToJson(pairs[at]), rawToJson(pairs[at + 1]));
    }
    const stored = codec.decode(values);
    if (!stored) return undefined;
    const line = recordLine(layout, stored.row, reading!.deadline);
    return extra.length > 0 ? { ...line, extra } : line;
  };
  return (await raw.read('HGETALL', keys, NO_ARGS, partition.reader)).map(
    (reading, at): ReadResult => {
      try {
        return lineOf(reading, keys[at]);
      } catch (error) {
        return unreadable(layout, ids[at], error);
      }
    },
  );
}

async function readBlobs(
  raw: RawReader,
  layout: Layout,
  partition: Partition,
  ids: string[],
): Promise<ReadResult[]> {
  const { supportsTtl } = layout.format;
  const keys = supportsTtl ? ids.map((id) => partition.locate(id).key) : [];
  try {
    const [records, readings] = await Promise.all([
      layout.records.load(ids),
      // STRLEN is a cheap read that brings each key's deadline with it.
      raw.read('STRLEN', keys, NO_ARGS, partition.reader),
    ]);
    return records.map((stored, at) => {
      const reading = supportsTtl ? readings[at] : { deadline: null };
      if (reading === 'wrong type') throw wrongType(keys[at]);
      return stored && reading ? recordLine(layout, stored.row, reading.deadline) : undefined;
    });
  } catch (error) {
    if (ids.length === 1 || !(error instanceof CorruptRecordError)) {
      return [unreadable(layout, ids[0], error)];
    }
    const results: ReadResult[] = [];
    for (const id of ids) results.push(...(await readBlobs(raw, layout, partition, [id])));
    return results;
  }
}

/** Refuses any schema change but to indexes: later records would not fit the dumped schema. */
function assertSameRecords(first: Layout, now: Layout): void {
  if (now === first) return;
  const sameVersion = (first.entry.version ?? 0) === (now.entry.version ?? 0);
  if (sameVersion && sameStored({ ...first.schema, indexes: [] }, { ...now.schema, indexes: [] }))
    return;
  throw new ConflictError(
    `The schema of ${now.schema.name} changed during the dump; run it again.`,
  );
}

async function* readRecords(table: Table, first: Layout): AsyncGenerator<ReadResult[]> {
  const { format, idType, partitions } = first;
  const raw = await RawReader.open(table.context.connection, partitions.all[0].keys.epoch);
  const read = format.hashFields ? readHashes : readBlobs;
  let step = 16;
  for (const { number } of partitions.all) {
    let last: string | undefined;
    for (let done = false; !done;) {
      yield await table.attempt(async (layout) => {
        assertSameRecords(first, layout);
        const partition = layout.partitions.all[number];
        const members = await partition.tree(ID_INDEX).walk(last).take(step);
        const ids = members.map((member) => idOfMember(idType, member));
        const results = ids.length > 0 ? await read(raw, layout, partition, ids) : [];
        done = members.length < step;
        last = members.at(-1);
        const bytes = JSON.stringify(results.slice(-2)).length / 2;
        step = Math.min(Math.ceil(STEP_BYTES / bytes), STEP_RECORDS);
        return results;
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
  onUnreadable: (record: UnreadableRecord) => void | Promise<void>,
): AsyncGenerator<DumpLine[]> {
  const layouts = tables.map(({ layout }) => layout);
  yield [{ keywright: 'dump', format: Math.max(1, ...layouts.map(({ entry }) => entry.format)) }];
  let records = 0;
  for (const [at, table] of tables.entries()) {
    const layout = layouts[at];
    yield [await sectionOf(table, layout)];
    for await (const results of readAhead(readRecords(table, layout))) {
      const lines: RecordLine[] = [];
      for (const result of results) {
        if (result && 'record' in result) lines.push(result);
        else if (result) await onUnreadable(result);
      }
      records += lines.length;
      yield lines;
    }
  }
  yield [{ end: 'dump', entities: tables.length, records }];
}
