import { ConflictError, CorruptRecordError } from '../../common/errors';
import { NO_ARGS } from '../../engine/read/reader';
import { TreeCursor } from '../../indexes/btree/cursor';
import { ID_INDEX } from '../../indexes/kinds/id';
import { TOP } from '../../indexes/member';
import type { Layout } from '../../records/layout';
import type { Partition } from '../../records/partition';
import { RecordSet } from '../../records/record-set';
import type { Table } from '../../records/table';
import { wrongType } from '../../redis/connection';
import { listOf } from '../../redis/replies';
import { dateToText } from '../../schema/codec/date-text';
import { hashCodec } from '../../schema/codec/hash';
import { toJson } from '../../schema/codec/json';
import type { Stored } from '../../schema/codec/types';
import { sameStored } from '../../schema/reconcile';
import { RawReader, type KeyReading, type RawString } from '../raw-reader';
import { reportedText, type ReportedId } from '../report';
import type { RawJson, RecordLine } from './format';
import { rawToJson } from './raw-json';

/** A record that could not be read, and so is not in the dump. */
export interface UnreadableRecord {
  readonly entity: string;
  readonly id: ReportedId;
  /** Its tenant, if the entity has a partition key. */
  readonly scope?: string;
  readonly reason: string;
}

export interface ReadRecord {
  readonly id: string;
  readonly stored: Stored;
  readonly line: RecordLine;
}

/** Undefined for a record that is not there. */
export type ReadResult = ReadRecord | UnreadableRecord | undefined;

/** A step reads at most this many records, and fewer where they would pass this much text. */
const STEP_RECORDS = 250;
const STEP_BYTES = 4 * 1024 * 1024;

function recordLine({ schema }: Layout, { row }: Stored, deadline: number | null): RecordLine {
  const record = toJson({ kind: 'object', fields: schema.fields }, row);
  return { of: schema.name, record, expires: deadline === null ? undefined : dateToText(deadline) };
}

function unreadable(layout: Layout, id: string, error: unknown): UnreadableRecord {
  if (!(error instanceof CorruptRecordError)) throw error;
  return { entity: layout.schema.name, ...reportedText(layout, id), reason: error.message };
}

/** Reads with HGETALL, since an ordinary load would miss the fields that the schema lacks. */
async function readHashes(raw: RawReader, layout: Layout, partition: Partition, ids: string[]) {
  const codec = hashCodec(layout.schema);
  const positions = new Map<RawString, number>(
    codec.fields.map((name, position) => [name, position]),
  );
  const keys = ids.map((id) => partition.locate(id).key);
  const recordOf = (reading: KeyReading<unknown>, id: string): ReadRecord | undefined => {
    if (reading === 'wrong type') throw wrongType(partition.locate(id).key);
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
    const line = recordLine(layout, stored, reading!.deadline);
    return { id, stored, line: extra.length > 0 ? { ...line, extra } : line };
  };
  return (await raw.read('HGETALL', keys, NO_ARGS, partition.reader)).map(
    (reading, at): ReadResult => {
      try {
        return recordOf(reading, ids[at]);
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
      if (!stored || !reading) return undefined;
      return { id: ids[at], stored, line: recordLine(layout, stored, reading.deadline) };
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

/** Reads the records of one entity for a dump, each atomically, under the schema that it began with. */
export class RecordReader {
  private raw: Promise<RawReader> | undefined;
  readonly layout: Layout;

  constructor(
    readonly table: Table,
    /** The only tenant whose records it walks. */
    private readonly tenant?: string,
  ) {
    this.layout = table.layout;
  }

  /** Every record, a bounded number at a time. */
  async *walk(): AsyncGenerator<ReadResult[]> {
    const { partitions, prefix } = new RecordSet(this.layout, this.tenant);
    const range = { min: prefix, max: prefix + TOP };
    let step = 16;
    for (const { number } of partitions) {
      let last: string | undefined;
      for (let done = false; !done;) {
        yield await this.attempt(async (layout) => {
          const partition = layout.partitions.all[number];
          const members = await new TreeCursor(partition.tree(ID_INDEX), [range], false, last).take(
            step,
          );
          const ids = members.map((member) => this.layout.idOfMember(member));
          const results = ids.length > 0 ? await this.readIn(layout, partition, ids) : [];
          done = members.length < step;
          last = members.at(-1);
          const lines = results
            .slice(-2)
            .map((result) => result && 'line' in result && result.line);
          step = Math.min(Math.ceil((2 * STEP_BYTES) / JSON.stringify(lines).length), STEP_RECORDS);
          return results;
        });
      }
    }
  }

  /** One record. The reads of one tick share a call. */
  read(id: string): Promise<ReadResult> {
    return this.attempt(
      async (layout) => (await this.readIn(layout, layout.partitions.of(id), [id]))[0],
    );
  }

  private attempt<T>(operation: (layout: Layout) => Promise<T>): Promise<T> {
    return this.table.attempt((layout) => {
      assertSameRecords(this.layout, layout);
      return operation(layout);
    });
  }

  private async readIn(layout: Layout, partition: Partition, ids: string[]): Promise<ReadResult[]> {
    const raw = await (this.raw ??= RawReader.open(
      layout.context.connection,
      partition.keys.epoch,
    ));
    return (layout.format.hashFields ? readHashes : readBlobs)(raw, layout, partition, ids);
  }
}
