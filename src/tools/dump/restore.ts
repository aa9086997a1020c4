import { KeywrightError, ValidationError } from '../../common/errors';
import type { Context } from '../../engine/context';
import { RelatedTables } from '../../orm/relations/related-tables';
import { isKnownFormat } from '../../records/catalog/format-version';
import { IdGenerator } from '../../records/ids/id-generator';
import { raiseSequence } from '../../records/ids/id-sequence';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import { sameFields } from '../../schema/mapping/equality';
import { reportOrphans, type OrphanReport } from '../check/orphans';
import { eachRecord, hearClocks, place } from '../import/placement';
import type { SectionLine } from './format';
import { readLines, type Line } from './lines';
import { placementOf } from './record-line';
import { openTarget, type Target } from './target';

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
  /** Told of every rejected line. The restore waits for it. */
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

type ObjectLine = Extract<Line, { json: unknown }>;

class Restore {
  readonly report: RestoreReport = { restored: 0, unchanged: 0, expired: 0, rejected: 0 };
  private state: 'start' | 'inside' | 'ended' = 'start';
  private target: Target | undefined;
  private readonly written: Table[] = [];
  /** What the dump's end should say. */
  private seen = { entities: 0, records: 0 };
  private last = 0;
  /** The last line that could not be read at all. */
  private damaged: number | undefined;

  constructor(
    private readonly context: Context,
    private readonly options: RestoreOptions,
  ) {}

  async take(lines: Line[]): Promise<void> {
    let records: ObjectLine[] = [];
    for (const line of lines) {
      this.last = line.number;
      if (this.state === 'inside' && 'json' in line && 'record' in line.json) {
        records.push(line);
        continue;
      }
      await this.restoreRecords(records);
      records = [];
      await this.other(line);
    }
    await this.restoreRecords(records);
  }

  async finish(): Promise<void> {
    if (this.state === 'start') throw new ValidationError('The dump is empty.');
    await this.closeSection();
    const related = new RelatedTables(this.context, this.written);
    Object.assign(this.report, await reportOrphans(this.written, related));
    if (this.state === 'ended') return;
    this.report.incomplete = `The dump is cut off after line ${this.last}: its last line is missing.`;
  }

  private async other(line: Line): Promise<void> {
    const json = 'json' in line ? line.json : {};
    const { number } = line;
    if (this.state !== 'inside' || json.keywright === 'dump') return this.begin(json, number);
    if (json.end === 'dump') return this.end(json, number);
    if ('schema' in json || 'entity' in json) return this.openSection(json, number);
    this.damaged = number;
    this.seen.records++;
    await this.reject(number, 'fault' in line ? line.fault : 'It is no line of a dump.');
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
    await hearClocks(table);
    if (section.sequence) await raiseSequence(table, section.sequence);
  }

  private async closeSection(): Promise<void> {
    const table = this.target?.table;
    this.target = this.damaged = undefined;
    if (table && !this.options.dryRun) await new IdGenerator(table).skipTaken();
  }

  private async restoreRecords(lines: ObjectLine[]): Promise<void> {
    const { target, report } = this;
    if (lines.length === 0) return;
    if (!target) {
      const number = this.damaged ?? lines[0].number;
      throw new ValidationError(
        `Line ${number} should hold the schema of the records that follow.`,
      );
    }
    this.seen.records += lines.length;
    const outcomes = await eachRecord(lines, ({ json }) => {
      const restore = (layout: Layout) => this.restoreRecord(target, layout, json);
      return target.table ? target.table.attempt(restore) : restore(target.layout);
    });
    for (const [at, outcome] of outcomes.entries()) {
      if (outcome instanceof KeywrightError) await this.reject(lines[at].number, outcome.message);
      else report[outcome]++;
    }
  }

  private async restoreRecord({ table }: Target, layout: Layout, json: Record<string, unknown>) {
    const { dryRun, overwrite } = this.options;
    const { schema } = layout;
    if (json.of !== schema.name) {
      throw new ValidationError(`It is not a record of ${schema.name}, whose schema it follows.`);
    }
    const placement = placementOf(layout, json);
    let holder;
    if (table && !dryRun) holder = await place(table, layout, placement, overwrite);
    else if ((placement.expires ?? Infinity) <= Date.now()) return 'expired';
    else if (table && !overwrite) [holder] = await layout.records.load([placement.id]);
    if (!holder || holder === 'stored') return 'restored';
    if (holder === 'expired') return holder;
    if (sameFields(schema.fields, holder.row, placement.row, true)) return 'unchanged';
    throw new ValidationError(
      `A record of ${schema.name} has this id already, with other values, and was kept; --overwrite replaces it.`,
    );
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
  const job = new Restore(context, options);
  for await (const lines of readLines(input)) await job.take(lines);
  await job.finish();
  return job.report;
}
