import { ID_INDEX } from '../../indexes/kinds/id';
import { declaredName } from '../../indexes/stand-in';
import type { CompiledSchema } from '../../records/compiled-schema';
import { ProblemList, reportedOwner, reportedRecord, type Progress } from '../report';
import type { MigrationProblem } from './types';

/** The id below the repository of a record that a problem names. */
export function idOfReported(
  compiled: CompiledSchema,
  id: unknown,
  scope: string | number | undefined,
): string {
  return compiled.idIn(scope?.toString(), compiled.compositeKey?.read(id) ?? String(id));
}

/** Collects the problems of one entity's migration, and reports its progress. */
export class MigrationReporter {
  /** The stored names of the indexes that some record keeps from being built. */
  readonly blocked = new Set<string>();
  private list = new ProblemList<MigrationProblem>();

  constructor(
    private readonly entity: string,
    private readonly onProgress?: (progress: Progress) => void,
  ) {}

  get problems(): MigrationProblem[] {
    return [...this.list.listed.values()];
  }

  get omitted(): number {
    return this.list.omitted;
  }

  get clean(): boolean {
    return this.list.listed.size === 0;
  }

  progress(step: string, done: number, total?: number): void {
    this.onProgress?.({
      entity: this.entity,
      step,
      done,
      ...(total !== undefined && { total: Math.max(total, done) }),
    });
  }

  invalid(compiled: CompiledSchema, id: string, message: string, index?: string): void {
    const { entity } = this;
    this.add({
      kind: 'invalid-record',
      entity,
      ...reportedRecord(compiled, id),
      ...(index && { index: declaredName(index) }),
      message,
    });
    if (index) this.blocked.add(index);
  }

  duplicate(compiled: CompiledSchema, id: string, storedName: string, owner: string): void {
    const { entity } = this;
    const index = declaredName(storedName);
    this.blocked.add(storedName);
    const shared =
      index === ID_INDEX
        ? 'would get one id under the new partition key, or with none'
        : `share a value of the unique index ${index}`;
    this.add({
      kind: 'duplicate-value',
      entity,
      ...reportedRecord(compiled, id),
      index,
      ...reportedOwner(compiled, owner),
      message: `Two records of ${entity} ${shared}; change or delete one, and migrate again.`,
    });
  }

  /** Forgets the problems, for work that starts again. */
  reset(): void {
    this.list = new ProblemList();
    this.blocked.clear();
  }

  private add(problem: MigrationProblem): void {
    this.list.add(JSON.stringify([problem.scope, problem.id, problem.index]), problem);
  }
}
