/** What the reports of the tools share. */
import { ownId, tenantOfId } from '../engine/keys/scoped-id';
import type { CompiledSchema } from '../records/compiled-schema';
import type { FieldType } from '../schema/types';

/** How far a check or a migration is with one step of one entity. */
export interface Progress {
  readonly entity: string;
  readonly step: string;
  readonly done: number;
  readonly total?: number;
}

/** The most problems that a report lists, so that its memory is bounded. */
const MAX_LISTED = 10_000;

/**
 * An id in a report: a string, a number, or for a composite key an object of them. A report spans
 * entities, so only its reader knows which, and can give it to that entity's repository.
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type ReportedId = any;

/** How a report names a record. A bigint is given as its digits. */
export interface ReportedRecord {
  readonly id: ReportedId;
  /** The record's tenant, if its entity has a partition key. */
  readonly scope?: string | number;
}

/** How a report names the record that holds the claim on a duplicate value. */
export interface ReportedOwner {
  readonly ownerId: ReportedId;
  readonly ownerScope?: string | number;
}

function reportedKey({ kind }: FieldType, text: string): string | number {
  return kind === 'int' && String(Number(text)) === text ? Number(text) : text;
}

/** A record's own id and its tenant, with each value through `convert`. Damaged text is given whole. */
export function reportedRecord(
  compiled: CompiledSchema,
  id: string,
  convert = reportedKey,
): ReportedRecord {
  const { idType, tenantType, compositeKey } = compiled;
  if ((tenantType ?? compositeKey) && !compiled.isId(id)) return { id };
  const own = tenantType ? ownId(id) : id;
  return {
    id: compositeKey?.value(own, convert) ?? convert(idType, own),
    ...(tenantType && { scope: convert(tenantType, tenantOfId(id)) }),
  };
}

/** As `reportedRecord`, for the reports of dumps, which give every value as text. */
export function reportedText(compiled: CompiledSchema, id: string) {
  return reportedRecord(compiled, id, (_, text) => text) as { id: ReportedId; scope?: string };
}

export function reportedOwner(compiled: CompiledSchema, owner: string): ReportedOwner {
  const record = reportedRecord(compiled, owner);
  const { scope } = record;
  return { ownerId: record.id as unknown, ...(scope !== undefined && { ownerScope: scope }) };
}

/** Lists problems, each once, up to a limit, and counts those beyond it. */
export class ProblemList<T> {
  /** The problems, by a text that identifies each. */
  readonly listed = new Map<string, T>();
  omitted = 0;

  /** Lists a problem, replacing any with the same identity. False if it had to be omitted. */
  add(identity: string, problem: T): boolean {
    const fits = this.listed.size < MAX_LISTED || this.listed.has(identity);
    if (fits) this.listed.set(identity, problem);
    else this.omitted++;
    return fits;
  }
}
