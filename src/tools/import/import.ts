import { KeywrightError, ValidationError } from '../../common/errors';
import { readAhead } from '../../common/read-ahead';
import { tenantText } from '../../common/scope-key';
import { validate } from '../../orm/hooks/validation';
import { RelatedTables } from '../../orm/relations/related-tables';
import { DeleteRules } from '../../orm/relations/rules';
import { withManagedFields } from '../../orm/write/managed-fields';
import { withTenant } from '../../orm/write/tenancy';
import { startingTtl } from '../../records/expiry/ttl';
import { IdGenerator } from '../../records/ids/id-generator';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import type { Row } from '../../schema/codec/types';
import { sameValue } from '../../schema/mapping/equality';
import type { Validator } from '../../schema/validator';
import { reportOrphans } from '../orphans';
import { processRecords, putRecord, syncClocks } from '../put-record';
import { RawReader } from '../raw-reader';
import { SourceConverter } from './converter';
import { ImportLog, type SourceRef } from './import-log';
import {
  resolveOptions,
  type ImportOptions,
  type ImportReport,
  type ResolvedOptions,
} from './options';
import { SourceReader } from './source-reader';
import { sourceDeadline, type ReadableRecord, type SourceRecord } from './source-record';

const LISTED_REJECTIONS = 1000;

/** A source record, and the tenant that it goes to if the entity has a partition key. */
type PlacedRecord = ReadableRecord & {
  readonly tenant?: string | undefined;
  /** The tenant that its own fields name. */
  readonly named?: string | undefined;
};

/** What an import takes from the store or the scope that runs it. */
export interface ImportSettings {
  readonly validate?: Validator | undefined;
  readonly tenant?: string | undefined;
}

/** Refuses a row that names no tenant, or one that no scope could reach. */
function assertHasTenant({ schema, at, policy }: Layout, row: Row): void {
  if (at.partitionKey < 0) return;
  if (row[at.partitionKey] !== undefined) return void tenantText(row[at.partitionKey], policy);
  const [entity, field] = [schema.name, schema.fields[at.partitionKey].property];
  throw new ValidationError(
    `${entity}.${field} is missing, so the record has no tenant; fill it with \`rename\`, or import through store.scope(key).`,
    { entity, field },
  );
}

/** The row of an insert, except that a version or dates from the source replace the generated ones. */
function withSourceMetadata(layout: Layout, row: Row): Row {
  const kept = withManagedFields(layout, null, row);
  const { version, updatedAt } = layout.at;
  for (const at of [version, updatedAt]) if (at >= 0 && row[at] !== undefined) kept[at] = row[at];
  return kept;
}

class ImportRun {
  readonly report: ImportReport = { imported: 0, skipped: 0, rejected: 0, rejections: [] };
  private readonly log: ImportLog;
  private readonly rules: DeleteRules;
  private converter: SourceConverter;
  /** The tenant of every record, if a scope runs the import and the entity is not shared. */
  private readonly tenant: string | undefined;

  constructor(
    private readonly table: Table,
    private readonly options: ResolvedOptions,
    private readonly validators: readonly Validator[],
    private readonly scope: string | undefined,
  ) {
    this.tenant = table.layout.tenantType && scope;
    if (this.tenant !== undefined) table.layout.tenantValue(this.tenant);
    this.log = new ImportLog(table.context, table.declared.name);
    this.rules = new DeleteRules(new RelatedTables(table.context, [table]));
    this.converter = new SourceConverter(table.layout, options, table.model);
  }

  async run(): Promise<void> {
    const { table, options, report, log, tenant } = this;
    const { connection, keyspace } = table.context;
    const { partitions, schema } = table.layout;
    const ownHashtags = new Set([
      keyspace.entityNames.hashtag,
      keyspace.schemaOf(schema.name).hashtag,
      ...partitions.all.map(({ hashtag }) => hashtag),
    ]);
    const reader = await RawReader.open(connection, partitions.all[0].keys.epoch);
    const batches = new SourceReader(connection, reader, options, ownHashtags).batches();
    if (!options.dryRun) await syncClocks(table);
    if (!options.dryRun && options.forget)
      await (tenant === undefined ? log.clear() : log.clearTenant(tenant));
    for await (const batch of readAhead(batches)) {
      await this.importBatch(batch);
      options.onProgress?.(report.imported + report.skipped + report.rejected);
    }
    if (options.dryRun) return;
    await new IdGenerator(table).skipTaken(tenant);
    Object.assign(report, await reportOrphans([table], this.rules.tables, this.scope));
  }

  private async importBatch(batch: SourceRecord[]): Promise<void> {
    const { log, report, options } = this;
    const readable: PlacedRecord[] = [];
    for (const record of batch) {
      if ('problem' in record)
        await this.reject({ ...record, tenant: this.tenant }, record.problem);
      else readable.push(this.place(record));
    }
    const known = options.forget && options.dryRun ? [] : await this.importedBefore(readable);
    const fresh = readable.filter((_, at) => !known[at]);
    report.skipped += readable.length - fresh.length;
    const outcomes = await processRecords(fresh, (record) =>
      this.table.attempt((layout) => this.importRecord(layout, record)),
    );
    if (!options.dryRun) await log.add(fresh.filter((_, at) => typeof outcomes[at] === 'string'));
    for (const [at, outcome] of outcomes.entries()) {
      if (outcome instanceof KeywrightError) await this.reject(fresh[at], outcome.message);
      else report[outcome]++;
    }
  }

  private place(record: ReadableRecord): PlacedRecord {
    if (!this.converter.compiled.tenantType) return record;
    const named = this.converter.tenantOf(record);
    return { ...record, named, tenant: this.tenant ?? named };
  }

  private async importedBefore(records: readonly PlacedRecord[]): Promise<boolean[]> {
    const { log } = this;
    const known = await log.has(records);
    if (!this.converter.compiled.tenantType || this.options.forget) return known;
    // A run from before the entity had a partition key logged its records with no tenant.
    const older = await log.has(records.map(({ id, key }) => ({ id, key })));
    return records.map(({ tenant, named }, at) => known[at] || (older[at] && named === tenant));
  }

  private async importRecord(layout: Layout, record: ReadableRecord) {
    const { table, options } = this;
    if (this.converter.compiled !== layout)
      this.converter = new SourceConverter(layout, options, table.model);
    const data = this.converter.convert(record);
    const created = withTenant(layout, layout.mapper.create(data), this.tenant);
    assertHasTenant(layout, created);
    const row = withSourceMetadata(layout, created);
    const id = layout.idIn(layout.tenantOfRow(row), layout.idTextOfRow(row));
    for (const validator of this.validators) {
      const { schema, transient } = table.model!;
      await validate(validator, schema, transient, layout.mapper.hydrate(row));
    }
    const deadline = sourceDeadline(record, options.deadline) ?? this.defaultDeadline(layout, id);
    if (deadline !== null && layout.schema.referencedBy) await this.rules.assertMayExpire(table);
    const existing = options.dryRun
      ? ((await layout.records.load([id]))[0] ?? 'stored')
      : await putRecord(table, layout, { id, row, deadline });
    if (typeof existing === 'string') return existing === 'stored' ? 'imported' : 'skipped';
    const same = layout.schema.fields.every(
      ({ property, type }, at) =>
        data[property] === undefined || sameValue(type, row[at], existing.row[at], false),
    );
    if (same) return 'skipped';
    throw new ValidationError(
      `A record of ${layout.schema.name} has this id already, with other values, and was kept; delete it to import this one.`,
    );
  }

  /** A source record with no deadline gets the entity's `ttl`, as an insert does. */
  private defaultDeadline(layout: Layout, id: string): number | null {
    const ttl = startingTtl(this.table, undefined);
    return ttl && layout.context.committer.now(layout.partitions.of(id).hashtag) + ttl;
  }

  private async reject(
    { key, id, tenant }: Partial<SourceRef> & { key: string },
    reason: string,
  ): Promise<void> {
    const rejection = { key, id, ...(tenant !== undefined && { scope: tenant }), reason };
    if (this.report.rejected++ < LISTED_REJECTIONS) this.report.rejections.push(rejection);
    await this.options.onRejected?.(rejection);
  }
}

/** @internal */
export async function importInto(
  table: Table,
  options: ImportOptions,
  { validate: shared, tenant }: ImportSettings = {},
): Promise<ImportReport> {
  const validators = [shared, table.model?.validator].filter((one) => one !== undefined);
  const job = new ImportRun(
    table,
    resolveOptions(table.declared.name, options),
    validators,
    tenant,
  );
  await job.run();
  return job.report;
}
