/** Turns stored records into those of another schema. It only reads. */
import { ValidationError } from '../../common/errors';
import type { Context } from '../../engine/context';
import { NO_ARGS, ReadKind } from '../../engine/read/reader';
import type { StoredEntry } from '../../records/catalog/catalog';
import { Layout } from '../../records/layout';
import { hashCodec } from '../../schema/codec/hash';
import type { Row } from '../../schema/codec/types';
import { shownFields, withoutBounds } from '../../schema/field-views';
import { createMapper } from '../../schema/mapping/mapper';
import type { Mapper } from '../../schema/mapping/types';
import { keepInRow } from '../../schema/mapping/undeclared';
import { DAMAGED, loadEach, orDamaged, readDeadlines } from '../check/probe';
import type { Journal } from './journal';
import type { Rewrite } from './plan';
import { ParentCheck } from './relations';

/** A record as the target should hold it. */
export interface Rewritten {
  readonly id: string;
  readonly row: Row;
  /** In server time. */
  readonly deadline: number | null;
}

export const UNREADABLE = 'The record cannot be read; mend or remove its key, which check() names.';

/** Whether a value holds, at any depth, stored data that no schema knows and that `fits` refuses. */
function holdsUnknown(value: unknown, fits: (unknown: unknown) => boolean): boolean {
  if (!Array.isArray(value)) return false;
  const { unknown } = value as Row;
  return (
    (unknown !== undefined && !fits(unknown)) || value.some((inner) => holdsUnknown(inner, fits))
  );
}

export class Rewriter {
  /** The records as they are stored, under the properties that the class gives them. */
  readonly source: Layout;
  private readonly mapper: Mapper<object>;
  /** The hash fields that the source knows, if its records are hashes. */
  private readonly known: ReadonlySet<string> | undefined;
  private readonly parents: ParentCheck;

  constructor(
    context: Context,
    entry: StoredEntry,
    readonly rewrite: Rewrite,
    private readonly journal: Journal,
  ) {
    const { schema } = entry;
    // Bounds hold for what a transform returns; a record that merely moves keeps its values.
    const shown = shownFields(
      rewrite.transforms.length > 0 ? rewrite.fields : withoutBounds(rewrite.fields),
    );
    this.source = new Layout(
      context,
      { ...schema, fields: shownFields(schema.fields, shown) },
      entry,
    );
    this.parents = new ParentCheck(this.source, rewrite.target);
    // As if the id were generated, so that it may be missing until it is filled in.
    this.mapper = createMapper(
      { ...rewrite.target, fields: shown, generate: 'uuid' },
      undefined,
      context.policy,
    );
    if (schema.storage === 'hash' && !schema.buckets)
      this.known = new Set(hashCodec(schema).fields);
  }

  /** Those of some records that still exist and are valid. The others that exist are reported. */
  async read(ids: readonly string[]): Promise<Rewritten[]> {
    const { source, journal } = this;
    const [records, facts] = await Promise.all([loadEach(source, ids), this.readFacts(ids)]);
    const rewritten = records.map(async (stored, i) => {
      const id = ids[i];
      const fact = facts.get(id);
      if (stored === DAMAGED) journal.invalid(source, id, UNREADABLE);
      if (!stored || stored === DAMAGED || !fact) return [];
      try {
        this.assertRoomFor(stored.row, fact.deadline, fact.foreign);
        const before = stored.row;
        return [{ id, before, row: await this.convert(id, before), deadline: fact.deadline }];
      } catch (error) {
        journal.invalid(source, id, error instanceof Error ? error.message : String(error));
        return [];
      }
    });
    const valid = (await Promise.all(rewritten)).flat();
    const orphans = await this.parents.orphans(valid);
    for (const [id, message] of orphans) journal.invalid(source, id, message);
    return valid.filter(({ id }) => !orphans.has(id));
  }

  /** Each record's deadline, and whether its hash has fields that the stored schema lacks. */
  private async readFacts(ids: readonly string[]) {
    const { source, known } = this;
    const facts = new Map<string, { deadline: number | null; foreign: boolean }>();
    if (source.schema.buckets)
      return new Map(ids.map((id) => [id, { deadline: null, foreign: false }]));
    const reads = source.partitions.all.map(async (partition) => {
      const own = ids.filter((id) => source.partitions.of(id) === partition);
      if (own.length === 0) return;
      const keys = own.map((id) => partition.locate(id).key);
      const listing = { name: 'HKEYS', keys, args: NO_ARGS, kind: ReadKind.record };
      const [deadlines, names] = await Promise.all([
        readDeadlines(partition, keys),
        known && !this.rewrite.drop ? orDamaged(partition.reader.text([listing])) : [],
      ]);
      deadlines.forEach((deadline, i) => {
        const held = names[i];
        const foreign =
          Array.isArray(held) &&
          held.some((name: string) => !known!.has(name) && !name.startsWith('_'));
        if (deadline !== undefined) facts.set(own[i], { deadline, foreign });
      });
    });
    await Promise.all(reads);
    return facts;
  }

  private assertRoomFor(row: Row, deadline: number | null, foreign: boolean): void {
    const { target, drop } = this.rewrite;
    if (deadline !== null && target.buckets) {
      throw new ValidationError(
        'The record has a deadline, which a bucket cannot keep; persist it first.',
      );
    }
    const fits = (unknown: unknown) =>
      target.storage === 'protobuf' ? Buffer.isBuffer(unknown) : Boolean(target.buckets);
    if (!drop && (foreign || holdsUnknown(row, fits))) {
      throw new ValidationError(
        'The record holds fields that no class has declared; declare them first, or migrate with drop: true.',
      );
    }
  }

  private async convert(id: string, before: Row): Promise<Row> {
    const { source, rewrite } = this;
    let record = source.mapper.hydrate(before);
    for (const transform of rewrite.transforms) record = (await transform.up(record)) ?? record;
    const row = keepInRow(rewrite.fields, this.mapper.create(record), before, source.schema.fields);
    rewrite.target.fields.forEach(({ role, name, type, optional, property }, at) => {
      if (role === 'id') {
        if (row[at] === undefined && type.kind === source.idType.kind)
          row[at] = before[source.at.id];
        if (String(row[at]) === id) return;
        throw new ValidationError(`${rewrite.target.name}.${property} must keep the record's id.`);
      }
      if (!role || row[at] !== undefined) return;
      const old = source.schema.fields.findIndex(
        (field) => field.name === name && field.role === role,
      );
      row[at] = before[old] ?? (optional ? undefined : role === 'version' ? 0 : Date.now());
    });
    return row;
  }
}
