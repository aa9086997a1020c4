import { declaredName } from '../../indexes/stand-in';
import type { Layout } from '../../records/layout';
import { MAX_LISTED, reportedId, type Progress } from '../check/report';
import type { MigrationProblem } from './types';

/** What the migration of one entity has met, and where it tells of its progress. */
export class Journal {
  omitted = 0;
  /** The indexes that a record keeps from being built. */
  readonly blocked = new Set<string>();
  private readonly listed = new Map<string, MigrationProblem>();

  constructor(
    private readonly entity: string,
    private readonly onProgress?: (progress: Progress) => void,
  ) {}

  get problems(): MigrationProblem[] {
    return [...this.listed.values()];
  }

  get clean(): boolean {
    return this.listed.size === 0;
  }

  tell(step: string, done: number, total?: number): void {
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

  /** Forgets what was met, when the work starts again. */
  reset(): void {
    this.listed.clear();
    this.blocked.clear();
    this.omitted = 0;
  }

  private add(problem: MigrationProblem): void {
    if (this.listed.size === MAX_LISTED) this.omitted++;
    else this.listed.set(JSON.stringify([problem.id, problem.index]), problem);
  }
}
