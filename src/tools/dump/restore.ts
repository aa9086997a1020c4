import { KeywrightError, UniqueViolationError, ValidationError } from '../../common/errors';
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
import { isOtherKey, isOtherRecord } from './other-lines';
import { parseRecordLine } from './record-line';
import { KeyRestorer } from './restore-keys';
import { releaseSwappedValues } from './swapped-values';
import { openTarget, type RestoreTarget } from './target';

/** A line that was not restored. */
export interface RejectedLine {
  readonly line: number;
  readonly reason: string;
}

export interface RestoreOptions {
  /** Replaces records and keys that differ from the dumped ones. By default they are kept and reported. */
  overwrite?: boolean;
  /** Reads and compares, and writes nothing. */
  dryRun?: boolean;
  /** Takes only this tenant's lines, and so none of a shared entity or structure. */
  tenant?: string | undefined;
  /** Called for every rejected line. The restore awaits it. */
  onRejected?: (rejected: RejectedLine) => void | Promise<void>;
}

export interface RestoreCounts {
  restored: number;
  /** Stored already, with the same values. */
  unchanged: number;
  /** Past their deadline. */
  expired: number;
}

/** Its own counts are of records. */
export interface RestoreReport extends RestoreCounts, OrphanReport {
  /** The keys of structures, if the dump has any. */
  keys?: RestoreCounts;
  /** Lines of either kind. */
  rejected: number;
  /** Why the file is not a whole dump, if it is not. */
  incomplete?: string;
}

type ObjectLine = Extract<JsonLine, { json: unknown }>;

function kindOf(line: JsonLine): 'record' | 'key' | undefined {
  if (!('json' in line)) return undefined;
  return 'record' in line.json ? 'record' : 'key' in line.json ? 'key' : undefined;
}

/** For a dry run, which goes by the local clock. */
const hasExpired = ({ deadline }: ExternalRecord) => (deadline ?? Infinity) <= Date.now();

function reasonOf(error: KeywrightError): string {
  return error instanceof UniqueViolationError && error.ownerId === ''
    ? `A record of ${error.entity} in another tenant holds its value of the global unique index ${error.index}; change one of the two, and restore again.`
    : error.message;
}

class RestoreRun {
  readonly report: RestoreReport = { restored: 0, unchanged: 0, expired: 0, rejected: 0 };
  private state: 'start' | 'inside' | 'ended' = 'start';
  private target: RestoreTarget | undefined;
  private readonly written: Table[] = [];
  /** The counts so far, to compare with those in the end line. */
  private seen = { entities: 0, records: 0, keyLines: 0, damaged: 0 };
  private lastLine = 0;
  /** The last unreadable line, which may have been the section line of the records after it. */
  private lastDamagedLine: number | undefined;
  /** With `overwrite`, the section's records whose unique value a later line may set free. */
  private blocked: ObjectLine[] = [];
  private readonly keys: KeyRestorer;

  constructor(
    private readonly context: Context,
    private readonly options: RestoreOptions,
  ) {
    this.keys = new KeyRestorer(context, options);
  }

  async restoreLines(lines: JsonLine[]): Promise<void> {
    for (let at = 0; at < lines.length;) {
      const start = at;
      const kind = this.state === 'inside' ? kindOf(lines[at]) : undefined;
      do at++;
      while (kind && at < lines.length && kindOf(lines[at]) === kind);
      this.lastLine = lines[at - 1].number;
      const run = lines.slice(start, at) as ObjectLine[];
      if (kind === 'record') await this.restoreRecords(run);
      else if (kind === 'key') await this.restoreKeys(run);
      else await this.handleOtherLine(lines[start]);
    }
  }

  async finish(): Promise<void> {
    if (this.state === 'start') throw new ValidationError('The dump is empty.');
    await this.closeSection();
    await this.keys.discardUnfinished();
    const related = new RelatedTables(this.context, this.written);
    Object.assign(this.report, await reportOrphans(this.written, related, this.options.tenant));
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
    this.seen.damaged++;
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
    this.seen = { entities: 0, records: 0, keyLines: 0, damaged: 0 };
  }

  private end({ entities, records, keyLines = 0 }: Record<string, unknown>, number: number): void {
    const { seen } = this;
    this.state = 'ended';
    // A damaged line, which has been reported, may have been of either kind.
    const lost = [Number(records) - seen.records, Number(keyLines) - seen.keyLines];
    const linesFit = lost[0] + lost[1] === seen.damaged && Math.min(...lost) >= 0;
    if (entities === seen.entities && linesFit) return;
    const ofStructures = (count: unknown) =>
      keyLines || seen.keyLines ? ` and ${Number(count)} lines of structures` : '';
    this.report.incomplete = `Line ${number} counts ${Number(records)} records of ${Number(entities)} entities${ofStructures(keyLines)}, and the dump has ${seen.records} of ${seen.entities}${ofStructures(seen.keyLines)}: lines were lost or added.`;
  }

  private async openSection(json: Record<string, unknown>, number: number): Promise<void> {
    await this.closeSection();
    const section = json as unknown as SectionLine;
    try {
      if (!Number.isSafeInteger(section.sequence ?? 0)) {
        throw new ValidationError('Its sequence is damaged.');
      }
      this.target = await openTarget(this.context, section, this.options);
    } catch (error) {
      if (!(error instanceof ValidationError)) throw error;
      throw new ValidationError(`Line ${number}: ${error.message}`);
    }
    this.seen.entities++;
    const { table } = this.target;
    if (!table || this.options.dryRun) return;
    this.written.push(table);
    await syncClocks(table);
    if (section.sequence) await raiseSequence(table, section.sequence);
  }

  private async closeSection(): Promise<void> {
    const table = this.target?.table;
    if (table && this.blocked.length > 0) await this.restoreBlocked(this.target!, table);
    this.target = this.lastDamagedLine = undefined;
    if (table && !this.options.dryRun) await new IdGenerator(table).skipTaken(this.options.tenant);
  }

  private async restoreRecords(lines: ObjectLine[]): Promise<void> {
    const { target } = this;
    if (!target) {
      const number = this.lastDamagedLine ?? lines[0].number;
      throw new ValidationError(
        `Line ${number} should hold the schema of the records that follow.`,
      );
    }
    this.seen.records += lines.length;
    const own = this.without(lines, (json, tenant) => isOtherRecord(target.dumped, json, tenant));
    await this.storeRecords(target, own, this.options.overwrite === true);
  }

  /** Leaves out the lines that a restore of one tenant passes over. */
  private without(
    lines: ObjectLine[],
    isOther: (json: ObjectLine['json'], tenant: string) => boolean,
  ): ObjectLine[] {
    const { tenant } = this.options;
    return tenant === undefined ? lines : lines.filter(({ json }) => !isOther(json, tenant));
  }

  private async storeRecords(target: RestoreTarget, lines: ObjectLine[], mayWait: boolean) {
    const outcomes = await processRecords(lines, ({ json }) => this.restoreRecord(target, json));
    for (const [at, outcome] of outcomes.entries()) {
      if (typeof outcome === 'string') this.report[outcome]++;
      else if (mayWait && outcome instanceof UniqueViolationError) this.blocked.push(lines[at]);
      else await this.reject(lines[at].number, reasonOf(outcome));
    }
  }

  private async restoreBlocked(target: RestoreTarget, table: Table): Promise<void> {
    await this.storeRecords(target, this.blocked.splice(0), true);
    const lines = this.blocked.splice(0);
    await table.attempt((layout) =>
      releaseSwappedValues(
        layout,
        lines.map(({ json }) => parseRecordLine(layout, json)),
      ),
    );
    await this.storeRecords(target, lines, false);
  }

  private async restoreKeys(all: ObjectLine[]): Promise<void> {
    await this.closeSection();
    this.seen.keyLines += all.length;
    const { keyspace } = this.context;
    const lines = this.without(all, (json, tenant) => isOtherKey(keyspace, json, tenant));
    if (lines.length === 0) return;
    const counts = (this.report.keys ??= { restored: 0, unchanged: 0, expired: 0 });
    const outcomes = await this.keys.restore(lines.map(({ json }) => json));
    for (const [at, outcome] of outcomes.entries()) {
      if (outcome instanceof KeywrightError) await this.reject(lines[at].number, outcome.message);
      else if (outcome) counts[outcome]++;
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

/** Stores a dump's entities and structures under a context's prefix, with the schemas that are new. */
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
