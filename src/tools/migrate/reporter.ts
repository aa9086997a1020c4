import { declaredName } from '../../indexes/stand-in';
import type { Layout } from '../../records/layout';
import { ProblemList, reportedId, type Progress } from '../report';
import type { MigrationProblem } from './types';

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

  invalid(layout: Layout, id: string, message: string, index?: string): void {
    const { entity } = this;
    this.add({
      kind: 'invalid-record',
      entity,
      id: reportedId(layout, id),
      ...(index && { index: declaredName(index) }),
      message,
    });
    if (index) this.blocked.add(index);
  }

  duplicate(layout: Layout, id: string, storedName: string, owner: string): void {
    const { entity } = this;
    const index = declaredName(storedName);
    this.blocked.add(storedName);
    const message = `Two records of ${entity} share a value of the unique index ${index}; change or delete one, and migrate again.`;
    const [own, ownerId] = [id, owner].map((text) => reportedId(layout, text));
    this.add({ kind: 'duplicate-value', entity, id: own, index, ownerId, message });
  }

  /** Forgets the problems, for work that starts again. */
  reset(): void {
    this.list = new ProblemList();
    this.blocked.clear();
  }

  private add(problem: MigrationProblem): void {
    this.list.add(JSON.stringify([problem.id, problem.index]), problem);
  }
}
