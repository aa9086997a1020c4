/** What the reports of checks and migrations share. */
import type { Layout } from '../records/layout';

/** How far a check or a migration is with one step of one entity. */
export interface Progress {
  readonly entity: string;
  readonly step: string;
  readonly done: number;
  readonly total?: number;
}

/** The most problems that a report lists, so that its memory is bounded. */
const MAX_LISTED = 10_000;

/** An id as reports give it. */
export function reportedId({ idType }: Layout, id: string): string | number {
  return idType.kind === 'int' && String(Number(id)) === id ? Number(id) : id;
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
