import { mapBounded } from '../../common/concurrency';
import { ConflictError, LimitError, ScopeError } from '../../common/errors';
import { StaleRecord } from '../../engine/stale';
import type { TransactionBuffer } from '../../engine/transaction/buffer';
import type { TransactionRun } from '../../engine/transaction/run';
import { deadlineOf } from '../../indexes/stamp';
import type { Row } from '../../schema/codec/types';
import { copyRow } from '../../schema/mapping/undeclared';
import type { Session } from '../session/session';
import type { TrackedRecord } from '../transaction/tracked-records';
import { UnitOfWork } from '../transaction/unit-of-work';
import type { Mutation, RowCondition } from '../write/mutation';
import { readChildren, type StoredChildren } from './children';
import type { Reference } from './reference';

/** What a rule does to a record, if that is still a child of the deleted parent. */
function ruleMutation(reference: Reference, parentId: string): Mutation {
  const condition: RowCondition = (_, row) => reference.parentOf(row) === parentId;
  if (reference.rule === 'cascade') return { kind: 'delete', condition };
  const clearParent = (before: Row) => {
    const row = copyRow(before);
    row[reference.at] = reference.field.nullable ? null : undefined;
    return row;
  };
  return { kind: 'patch', condition, withDeleted: true, compiled: () => clearParent };
}

/**
 * Keeps the rules of relations in one run of a transaction. Children follow a deleted parent at
 * once, but only the final state is checked, so the order of the calls does not matter.
 */
export class RuleKeeper {
  /** By the id of each parent that has been deleted. */
  private readonly storedChildren = new Map<Reference, Map<string, Promise<StoredChildren>>>();
  /** The references whose children have been checked. */
  private readonly checked = new Set<Reference>();

  private readonly work: UnitOfWork;

  constructor(run: TransactionRun) {
    this.work = run.companion(UnitOfWork);
  }

  /** Has the commit check the parents of the children that the transaction writes. */
  wroteChild(buffer: TransactionBuffer, toParents: readonly Reference[]): void {
    for (const reference of toParents) {
      buffer.validations.push(() => this.checkParents(reference));
    }
  }

  /** Applies the rules to the children of a deleted record. */
  async deletedParent(
    session: Session,
    buffer: TransactionBuffer,
    fromChildren: readonly Reference[],
    id: string,
  ): Promise<void> {
    await mapBounded(fromChildren, async (reference) => {
      const stored = this.findChildren(reference, id);
      buffer.validations.push(async () => this.checkChildren(reference, id, await stored));
      const { ids } = await stored;
      if (reference.rule === 'restrict') return;
      const all = [...new Set([...ids, ...this.childrenIn(buffer, reference, id)])];
      if (all.length >= this.work.run.context.policy.maxTransactionRecords)
        throw tooMany(reference);
      const [children, mutation] = [session.peer(reference.child), ruleMutation(reference, id)];
      if (children.runtime.scoped && children.scope.kind === 'failed') throw children.scope.error;
      const reachable = children.finder.recordSet(children.table.layout);
      if (!all.every((child) => reachable.has(child))) throw reachesOthers(reference);
      await mapBounded(all, (child) => children.mutate(child, mutation));
    });
  }

  /** The ids of a parent's children among the records that the transaction has read or written. */
  private childrenIn(buffer: TransactionBuffer, reference: Reference, id: string): string[] {
    const records = [...this.work.recordsOf(reference.child).tracked.values()];
    const isChild = (one: TrackedRecord) =>
      reference.parentOf(buffer.peek(one).current?.row) === id;
    return records.filter(isChild).map((one) => one.id);
  }

  /** Refuses a delete that would leave an orphan, and guards it against others making one. */
  private checkChildren(reference: Reference, id: string, stored: StoredChildren): void {
    const { work } = this;
    const { root } = work;
    const { tracked } = work.recordsOf(reference.child);
    const revived = root.peek(work.recordsOf(reference.parent).tracked.get(id)!).current;
    if (revived && reference.rule === 'restrict') return;
    const children = stored.ids.map((child) => tracked.get(child));
    if (children.some((one) => one && reference.parentOf(one.before?.row) !== id)) {
      throw new StaleRecord();
    }
    const needed = !revived && this.childrenIn(root, reference, id).length > 0;
    if (children.includes(undefined) || needed) throw inUse(reference, id);
    work.run.guardRead(root.home!.hashtag, (plan) => stored.expect(plan));
  }

  /** Refuses a child whose new parent the transaction lacks, and guards on the other parents. */
  private checkParents(reference: Reference): void {
    if (this.checked.has(reference)) return;
    this.checked.add(reference);
    const { work } = this;
    const { root } = work;
    const children = [...work.recordsOf(reference.child).tracked.values()];
    const parents = work.recordsOf(reference.parent).tracked;
    const ids = children.flatMap(
      (one) => reference.newParent(one.before?.row, root.peek(one).current?.row) ?? [],
    );
    for (const id of new Set(ids)) {
      const parent = parents.get(id);
      if (!parent) {
        root.writes.push((plan) => reference.expectParent(plan, id));
        continue;
      }
      const { current, ttl } = root.peek(parent);
      if (!current) throw parent.before ? inUse(reference, id) : reference.missingParent(id);
      const expires = parent.before && deadlineOf(parent.before.stamp) !== undefined;
      if (expires && ttl !== null) throw reference.parentWithDeadline(id);
    }
  }

  private findChildren(reference: Reference, id: string): Promise<StoredChildren> {
    const byParent =
      this.storedChildren.get(reference) ?? new Map<string, Promise<StoredChildren>>();
    this.storedChildren.set(reference, byParent);
    if (!byParent.has(id)) {
      const { layout } = this.work.recordsOf(reference.child);
      byParent.set(id, this.work.watchSchema(readChildren(reference, layout, id)));
    }
    return byParent.get(id)!;
  }
}

function inUse({ parent, child, label, field }: Reference, id: string): Error {
  const { layout } = parent;
  const entity = layout.schema.name;
  const hidden = child.layout.at.deletedAt >= 0 ? ' (soft-deleted ones too)' : '';
  return new ConflictError(
    `This record of ${entity} cannot be deleted while ${label} leads to it; delete those records${hidden} first, or change their ${field.property}.`,
    { entity, id: layout.idValue(id) },
  );
}

function reachesOthers({ parent, label }: Reference): ScopeError {
  const entity = parent.declared.name;
  return new ScopeError(
    `Deleting this record of ${entity} would change other tenants' records through ${label}; delete it outside any scope.`,
    { entity },
  );
}

function tooMany({ parent, child, label, field }: Reference): LimitError {
  return new LimitError(
    `Deleting this record of ${parent.declared.name} changes more records through ${label} than one transaction takes; first run deleteMany or updateMany on ${child.declared.name} by ${field.property}, or raise policy.maxTransactionRecords.`,
  );
}
