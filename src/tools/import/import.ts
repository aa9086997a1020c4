import { KeywrightError, ValidationError } from '../../common/errors';
import { readAhead } from '../../common/read-ahead';
import { validate } from '../../orm/hooks/validation';
import { RelatedTables } from '../../orm/relations/related-tables';
import { DeleteRules } from '../../orm/relations/rules';
import { withKeptFields } from '../../orm/write/mutation';
import { startingTtl } from '../../records/expiry/ttl';
import { IdGenerator } from '../../records/ids/id-generator';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import type { Row } from '../../schema/codec/types';
import { sameValue } from '../../schema/mapping/equality';
import type { Validator } from '../../schema/validator';
import { reportOrphans } from '../check/orphans';
import { Converter } from './converter';
import { Ledger } from './ledger';
import { resolveOptions, type ImportOptions, type ImportReport, type Settings } from './options';
import { eachRecord, hearClocks, place } from './placement';
import { RawReader } from './raw-reader';
import { expiryOf, type ReadableRecord, type SourceRecord } from './source-record';
import { Source } from './sources';

export type { ImportOptions, ImportReport, Rejection } from './options';

const LISTED_REJECTIONS = 1000;

/** A new row, in which the source's own version and dates win over fresh ones. */
function withOwnHistory(layout: Layout, row: Row): Row {
  const kept = withKeptFields(layout, null, row);
  const { version, updatedAt } = layout.at;
  for (const at of [version, updatedAt]) if (at >= 0 && row[at] !== undefined) kept[at] = row[at];
  return kept;
}

class Import {
  readonly report: ImportReport = { imported: 0, skipped: 0, rejected: 0, rejections: [] };
  private readonly ledger: Ledger;
  private readonly rules: DeleteRules;
  private converter: Converter;

  constructor(
    private readonly table: Table,
    private readonly settings: Settings,
    private readonly validators: readonly Validator[],
  ) {
    this.ledger = new Ledger(table.context, table.declared.name);
    this.rules = new DeleteRules(new RelatedTables(table.context, [table]));
    this.converter = new Converter(table.layout, settings);
  }

  async run(): Promise<void> {
    const { table, settings, report } = this;
    const { connection, keyspace } = table.context;
    const { partitions, schema } = table.layout;
    const own = [
      keyspace.hashtag('_'),
      keyspace.hashtag(schema.name),
      ...partitions.all.map(({ hashtag }) => hashtag),
    ];
    const reader = await RawReader.open(connection, partitions.all[0].keys.epoch);
    const batches = new Source(connection, reader, settings, own).batches();
    if (!settings.dryRun) await hearClocks(table);
    if (!settings.dryRun && settings.forget) await this.ledger.clear();
    for await (const batch of readAhead(batches)) {
      await this.importBatch(batch);
      settings.onProgress?.(report.imported + report.skipped + report.rejected);
    }
    if (settings.dryRun) return;
    await new IdGenerator(table).skipTaken();
    Object.assign(report, await reportOrphans([table], this.rules.tables));
  }

  private async importBatch(batch: SourceRecord[]): Promise<void> {
    const { ledger, report, settings } = this;
    const readable: ReadableRecord[] = [];
    for (const record of batch) {
      if ('fault' in record) await this.reject(record, record.fault);
      else readable.push(record);
    }
    const known = settings.forget && settings.dryRun ? [] : await ledger.has(readable);
    const fresh = readable.filter((_, at) => !known[at]);
    report.skipped += readable.length - fresh.length;
    const outcomes = await eachRecord(fresh, (record) =>
      this.table.attempt((layout) => this.importRecord(layout, record)),
    );
    if (!settings.dryRun)
      await ledger.add(fresh.filter((_, at) => typeof outcomes[at] === 'string'));
    for (const [at, outcome] of outcomes.entries()) {
      if (outcome instanceof KeywrightError) await this.reject(fresh[at], outcome.message);
      else report[outcome]++;
    }
  }

  private async importRecord(layout: Layout, record: ReadableRecord) {
    const { table, settings } = this;
    if (this.converter.layout !== layout) this.converter = new Converter(layout, settings);
    const id = layout.idText(record.id);
    const data = this.converter.convert(record, id);
    const row = withOwnHistory(layout, layout.mapper.create(data));
    for (const validator of this.validators) {
      const { schema, transient } = table.model!;
      await validate(validator, schema, transient, layout.mapper.hydrate(row));
    }
    const expires = expiryOf(record, settings.deadline) ?? this.startingExpiry(layout, id);
    if (expires !== null && layout.schema.referencedBy) await this.rules.assertMayExpire(table);
    const holder = settings.dryRun
      ? ((await layout.records.load([id]))[0] ?? 'stored')
      : await place(table, layout, { id, row, expires });
    if (typeof holder === 'string') return holder === 'stored' ? 'imported' : 'skipped';
    const same = layout.schema.fields.every(
      ({ property, type }, at) =>
        data[property] === undefined || sameValue(type, row[at], holder.row[at], false),
    );
    if (same) return 'skipped';
    throw new ValidationError(
      `A record of ${layout.schema.name} has this id already, with other values, and was kept; delete it to import this one.`,
    );
  }

  /** A record with no deadline starts the entity's `ttl`, as an insert does. */
  private startingExpiry(layout: Layout, id: string): number | null {
    const lifetime = startingTtl(this.table, undefined);
    return lifetime && layout.context.committer.now(layout.partitions.of(id).hashtag) + lifetime;
  }

  private async reject({ key, id }: SourceRecord, reason: string): Promise<void> {
    const rejection = { key, id, reason };
    if (this.report.rejected++ < LISTED_REJECTIONS) this.report.rejections.push(rejection);
    await this.settings.onRejected?.(rejection);
  }
}

/** @internal */
export async function importInto(
  table: Table,
  options: ImportOptions,
  shared?: Validator,
): Promise<ImportReport> {
  const validators = [shared, table.model?.validator].filter((one) => one !== undefined);
  const job = new Import(table, resolveOptions(table.declared.name, options), validators);
  await job.run();
  return job.report;
}
