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

/** How a report names a record. A bigint is given as its digits. */
export interface ReportedRecord {
  readonly id: string | number;
  /** The record's tenant, if its entity has a partition key. */
  readonly scope?: string | number;
}

/** How a report names the record that holds the claim on a duplicate value. */
export interface ReportedOwner {
  readonly ownerId: string | number;
  readonly ownerScope?: string | number;
}

function reportedKey({ kind }: FieldType, text: string): string | number {
  return kind === 'int' && String(Number(text)) === text ? Number(text) : text;
}

/** A record's own id and its tenant. Damaged text, which is no id, is given whole. */
export function reportedRecord(compiled: CompiledSchema, id: string): ReportedRecord {
  const { idType, tenantType } = compiled;
  if (!tenantType) return { id: reportedKey(idType, id) };
  if (!compiled.isId(id)) return { id };
  return { id: reportedKey(idType, ownId(id)), scope: reportedKey(tenantType, tenantOfId(id)) };
}

/** As `reportedRecord`, for the reports of dumps, which give every id as text. */
export function reportedText(compiled: CompiledSchema, id: string): { id: string; scope?: string } {
  const { id: own, scope } = reportedRecord(compiled, id);
  return { id: String(own), ...(scope !== undefined && { scope: String(scope) }) };
}

export function reportedOwner(compiled: CompiledSchema, owner: string): ReportedOwner {
  const { id, scope } = reportedRecord(compiled, owner);
  return { ownerId: id, ...(scope !== undefined && { ownerScope: scope }) };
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
