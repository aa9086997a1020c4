import { UniqueViolationError } from '../../common/errors';
import type { Plan } from '../../engine/commit/plan';
import { StaleRecord } from '../../engine/stale';
import type { Layout } from '../../records/layout';
import { appendEvents, type Transition } from '../../records/write/events';
import { commitChange } from '../../records/write/plan-change';
import {
  readModifyWrite,
  type Guess,
  type RecordTask,
} from '../../records/write/read-modify-write';
import type { Row, Stored } from '../../schema/codec/types';
import type { Reference } from '../relations/reference';
import { expectParents } from '../relations/rules';
import type { EntityRuntime } from '../session/runtime';
import {
  changesNothing,
  type Decision,
  type Mutation,
  type Target,
  type Written,
} from './mutation';

/** The record to delete may have children under the stored schema, so it needs a transaction. */
export class MayHaveChildren extends Error {}

/** The outcome of one mutation, or of several in a row. */
export interface CombinedDecision extends Decision {
  /** For several, the change that each made. Each has an event of its own. */
  readonly steps?: readonly Transition[];
}

/** Decides what to store. It is called again after a conflict. */
export type Decider = (target: Target) => CombinedDecision | Promise<CombinedDecision>;

/**
 * Commits a write to one record outside any transaction. Where `decider` combines several mutations,
 * `mutation` is the first of them.
 */
export function writeRecord(
  runtime: EntityRuntime,
  id: string,
  mutation: Mutation,
  guess: Guess | undefined,
  decider: Decider,
): Promise<Written> {
  const { table } = runtime;
  const task = new WriteTask(runtime, id, mutation, guess, decider);
  const pause = typeof mutation.ttl === 'number' ? table.sweeper.pace() : undefined;
  return pause
    ? pause.then(() => readModifyWrite(table, id, task))
    : readModifyWrite(table, id, task);
}

class WriteTask implements RecordTask<Stored | null, Written> {
  readonly forUser = true;

  constructor(
    private readonly runtime: EntityRuntime,
    private readonly id: string,
    private readonly mutation: Mutation,
    readonly guess: Guess | undefined,
    private readonly decider: Decider,
  ) {}

  read(layout: Layout): Promise<Stored | null> {
    const fields = fieldsToRead(this.runtime, this.mutation, layout);
    return layout.records.load([this.id], fields).then(first);
  }

  async write(layout: Layout, before: Stored | null, guessed: boolean): Promise<Written> {
    const { runtime, id, mutation } = this;
    if (mutation.kind === 'delete' && layout.schema.referencedBy) throw new MayHaveChildren();
    const checking = runtime.rules.beforeWrite(runtime.table, layout, mutation);
    const parents = checking && (await checking);
    const target = { layout, id, before };
    let decision: CombinedDecision | undefined;
    try {
      const decided = this.decider(target);
      decision = decided instanceof Promise ? await decided : decided;
      if (!changesNothing(before, decision)) {
        const change = { layout, id, before, guessed, after: decision.row, ttl: decision.ttl };
        const also = eventsAndParentGuards(target, decision.row, decision.steps, parents);
        return { layout, before, after: await commitChange(change, also) };
      }
    } catch (error) {
      // A claim in another partition is reserved before the guard on the record has run.
      const early = layout.hasRemoteClaims && error instanceof UniqueViolationError;
      if (guessed && (!decision || early)) await confirmGuess(target);
      throw error;
    }
    if (guessed) await confirmGuess(target);
    return { layout, before, after: before };
  }
}

const first = <T>(items: readonly T[]) => items[0];

/** The top-level fields that a mutation needs; undefined for all. A plain delete needs the indexed ones. */
function fieldsToRead({ lifecycle }: EntityRuntime, mutation: Mutation, layout: Layout) {
  if (mutation.kind !== 'delete' || mutation.condition || mutation.precondition) return undefined;
  if (lifecycle || layout.schema.events) return undefined;
  return layout.indexedPositions;
}

function eventsAndParentGuards(
  { layout, id, before }: Target,
  after: Row | null,
  combined: readonly Transition[] | undefined,
  parents: readonly Reference[] | undefined,
) {
  if ((!layout.schema.events && !parents) || after === before?.row) return undefined;
  const steps = combined ?? [{ before: before?.row, after: after ?? undefined }];
  return (plan: Plan) => {
    if (parents) expectParents(plan, parents, id, steps);
    appendEvents(plan, layout, id, steps);
  };
}

/** Checks a guess by a read, for an outcome that no guarded write has proved. */
async function confirmGuess({ layout, id, before }: Target): Promise<void> {
  const [stored] = await layout.records.load([id], []);
  if (stored?.stamp !== before?.stamp) throw new StaleRecord();
}
