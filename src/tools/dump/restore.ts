import { KeywrightError, ValidationError } from '../../common/errors';
import type { Context } from '../../engine/context';
import { RelatedTables } from '../../orm/relations/related-tables';
import { isKnownFormat } from '../../records/catalog/format-version';
import { IdGenerator } from '../../records/ids/id-generator';
import { raiseSequence } from '../../records/ids/id-sequence';
import type { Table } from '../../records/table';
import { sameFields } from '../../schema/mapping/equality';
import { reportOrphans, type OrphanReport } from '../orphans';
import { processRecords, putRecord, syncClocks, type ExternalRecord } from '../put-record';
import type { SectionLine } from './format';
import { readLines, type JsonLine } from './json-lines';
import { parseRecordLine } from './record-line';
import { openTarget, type RestoreTarget } from './target';

/** A line that was not restored. */
export interface RejectedLine {
  readonly line: number;
  readonly reason: string;
}

export interface RestoreOptions {
  /** Replaces records that have the id of a dumped one. By default they are kept and reported. */
  overwrite?: boolean;
  /** Reads and compares, and writes nothing. */
  dryRun?: boolean;
  /** Called for every rejected line. The restore awaits it. */
  onRejected?: (rejected: RejectedLine) => void | Promise<void>;
}

export interface RestoreReport extends OrphanReport {
  restored: number;
  /** Stored already, with the same values. */
  unchanged: number;
  /** Past their deadline. */
  expired: number;
  rejected: number;
  /** Why the file is not a whole dump, if it is not. */
  incomplete?: string;
}

type ObjectLine = Extract<JsonLine, { json: unknown }>;

/** For a dry run, which goes by the local clock. */
const hasExpired = ({ deadline }: ExternalRecord) => (deadline ?? Infinity) <= Date.now();

class RestoreRun {
  readonly report: RestoreReport = { restored: 0, unchanged: 0, expired: 0, rejected: 0 };
  private state: 'start' | 'inside' | 'ended' = 'start';
  private target: RestoreTarget | undefined;
  private readonly written: Table[] = [];
  /** The counts so far, to compare with those in the end line. */
  private seen = { entities: 0, records: 0 };
  private lastLine = 0;
  /** The last unreadable line, which may have been the section line of the records after it. */
  private lastDamagedLine: number | undefined;

  constructor(
    private readonly context: Context,
    private readonly options: RestoreOptions,
  ) {}

  async restoreLines(lines: JsonLine[]): Promise<void> {
    let records: ObjectLine[] = [];
    for (const line of lines) {
      this.lastLine = line.number;
      if (this.state === 'inside' && 'json' in line && 'record' in line.json) {
        records.push(line);
        continue;
      }
      await this.restoreRecords(records);
      records = [];
      await this.handleOtherLine(line);
    }
    await this.restoreRecords(records);
  }

  async finish(): Promise<void> {
    if (this.state === 'start') throw new ValidationError('The dump is empty.');
    await this.closeSection();
    const related = new RelatedTables(this.context, this.written);
    Object.assign(this.report, await reportOrphans(this.written, related));
    if (this.state === 'ended') return;
    this.report.incomplete = `The dump is cut off after line ${this.lastLine}: its last line is missing.`;
  }

  private async handleOtherLine(line: JsonLine): Promise<void> {
    const json = 'json' in line ? line.json : {};
    const { number } = line;
    if (this.state !== 'inside' || json.keywright === 'dump') return this.begin(json, number);
    if (json.end === 'dump') return this.end(json, number);
    if ('schema' in json || 'entity' in json) return this.openSection(json, number);
    this.lastDamagedLine = number;
    this.seen.records++;
    await this.reject(number, 'problem' in line ? line.problem : 'It is no line of a dump.');
  }

  /** Dumps that were joined into one file are restored one after the other. */
  private async begin(json: Record<string, unknown>, number: number): Promise<void> {
    if (json.keywright !== 'dump') {
      const where = this.state === 'start' ? 'is not the head of' : 'follows the end of';
      throw new ValidationError(`Line ${number} ${where} a Keywright dump.`);
    }
    if (!isKnownFormat(json.format)) {
      throw new ValidationError(`Line ${number}: the dump has another format; upgrade Keywright.`);
    }
    if (this.state === 'inside')
      this.report.incomplete = `A dump is cut off before line ${number}.`;
    await this.closeSection();
    this.state = 'inside';
    this.seen = { entities: 0, records: 0 };
  }

  private end({ entities, records }: Record<string, unknown>, number: number): void {
    const { seen } = this;
    this.state = 'ended';
    if (entities === seen.entities && records === seen.records) return;
    this.report.incomplete = `Line ${number} counts ${Number(records)} records of ${Number(entities)} entities, and the dump has ${seen.records} of ${seen.entities}: lines were lost or added.`;
  }

  private async openSection(json: Record<string, unknown>, number: number): Promise<void> {
    await this.closeSection();
    const section = json as unknown as SectionLine;
    const { dryRun = false } = this.options;
    try {
      if (!Number.isSafeInteger(section.sequence ?? 0)) {
        throw new ValidationError('Its sequence is damaged.');
      }
      this.target = await openTarget(this.context, section, dryRun);
    } catch (error) {
      if (!(error instanceof ValidationError)) throw error;
      throw new ValidationError(`Line ${number}: ${error.message}`);
    }
    this.seen.entities++;
    const { table } = this.target;
    if (!table || dryRun) return;
    this.written.push(table);
    await syncClocks(table);
    if (section.sequence) await raiseSequence(table, section.sequence);
  }

  private async closeSection(): Promise<void> {
    const table = this.target?.table;
    this.target = this.lastDamagedLine = undefined;
    if (table && !this.options.dryRun) await new IdGenerator(table).skipTaken();
  }

  private async restoreRecords(lines: ObjectLine[]): Promise<void> {
    const { target, report } = this;
    if (lines.length === 0) return;
    if (!target) {
      const number = this.lastDamagedLine ?? lines[0].number;
      throw new ValidationError(
        `Line ${number} should hold the schema of the records that follow.`,
      );
    }
    this.seen.records += lines.length;
    const outcomes = await processRecords(lines, ({ json }) => this.restoreRecord(target, json));
    for (const [at, outcome] of outcomes.entries()) {
      if (outcome instanceof KeywrightError) await this.reject(lines[at].number, outcome.message);
      else report[outcome]++;
    }
  }

  private async restoreRecord({ table, dumped }: RestoreTarget, json: Record<string, unknown>) {
    const { dryRun, overwrite } = this.options;
    const { name } = dumped.schema;
    if (json.of !== name) {
      throw new ValidationError(`It is not a record of ${name}, whose schema it follows.`);
    }
    if (!table) return hasExpired(parseRecordLine(dumped, json)) ? 'expired' : 'restored';
    return table.attempt(async (layout) => {
      const record = parseRecordLine(layout, json);
      let existing;
      if (!dryRun) existing = await putRecord(table, layout, record, overwrite);
      else if (hasExpired(record)) return 'expired';
      else if (!overwrite) [existing] = await layout.records.load([record.id]);
      if (!existing || existing === 'stored') return 'restored';
      if (existing === 'expired') return existing;
      if (sameFields(layout.schema.fields, existing.row, record.row, true)) return 'unchanged';
      throw new ValidationError(
        `A record of ${name} has this id already, with other values, and was kept; --overwrite replaces it.`,
      );
    });
  }

  private async reject(line: number, reason: string): Promise<void> {
    this.report.rejected++;
    await this.options.onRejected?.({ line, reason });
  }
}

/** Stores the entities of a dump under a context's prefix, with their schemas if those are new. */
export async function restore(
  context: Context,
  input: AsyncIterable<Buffer> | Iterable<Buffer>,
  options: RestoreOptions = {},
): Promise<RestoreReport> {
  const job = new RestoreRun(context, options);
  for await (const lines of readLines(input)) await job.restoreLines(lines);
  await job.finish();
  return job.report;
}
