import { CrossSlotError } from '../../common/errors';
import type { PlanContributor } from '../commit/plan';
import { TransactionCalls } from './calls';
import type { TransactionRun } from './run';

/** A record or a key that a transaction follows. Its states are immutable, and compare by identity. */
export interface Tracked<State> {
  /** Its state before the transaction has written to it. */
  readonly initial: State;
}

/** The hashtag of a transaction, and the entity or structure that chose it. */
interface Home {
  readonly hashtag: string;
  readonly name: string;
  readonly tenant: string | undefined;
}

function crossSlot(home: Home, other: Home): CrossSlotError {
  const refuse = (problem: string, fix: string) =>
    new CrossSlotError(
      `A transaction reaches ${problem}; ${fix}, or make that call in store.outsideTransaction().`,
    );
  const both = `${home.name} and ${other.name}, which a Cluster keeps in different slots`;
  if (home.tenant === other.tenant) {
    return home.name === other.name
      ? refuse(
          `two partitions of ${home.name}, which a Cluster keeps apart`,
          'keep to one record, do without `partitions`',
        )
      : refuse(both, 'give both the same `group`');
  }
  return home.tenant === undefined || other.tenant === undefined
    ? refuse(`${both}, as only one is a tenant's`, 'keep both in the scope and in one `group`')
    : refuse('two tenants, which a Cluster keeps apart', 'keep to one scope');
}

/**
 * The writes of one run of a transaction's function. A nested transaction has a buffer of its own,
 * which is merged into its parent's when the function returns and dropped when it throws. So nested
 * transactions can run at the same time, and each takes back only its own writes.
 */
export class TransactionBuffer {
  readonly calls = new TransactionCalls();
  /** Its writes, other than those of records, in the order of the calls. */
  readonly writes: PlanContributor[] = [];
  /** Each may refuse the transaction's final state, before anything is sent. */
  readonly validations: (() => void | Promise<void>)[] = [];
  /** What to run once the writes are stored. */
  readonly afterCommit: (() => Promise<void>)[] = [];
  private readonly undos: (() => void)[] = [];
  private readonly states = new Map<Tracked<unknown>, unknown>();
  /** What a nested run has seen of its parent. It runs again unless all of it still holds. */
  private readonly assumptions: (() => boolean)[] = [];
  private ownHome: Home | undefined;
  private changed = false;

  constructor(
    readonly run: TransactionRun,
    readonly parent?: TransactionBuffer,
  ) {}

  get home(): Home | undefined {
    return this.ownHome ?? this.parent?.home;
  }

  /** Whether it, or a transaction around it, holds a write back. */
  get dirty(): boolean {
    return this.changed || this.writes.length > 0 || this.parent?.dirty === true;
  }

  /** Whether another call of the parent has changed what this run saw. */
  get stale(): boolean {
    return !this.assumptions.every((holds) => holds());
  }

  isWithin(other: TransactionBuffer): boolean {
    return this === other || this.parent?.isWithin(other) === true;
  }

  /** Whether the commit could reach a hashtag. Only a Cluster keeps it to one. */
  reaches(hashtag: string): boolean {
    return !this.run.cluster || (this.home?.hashtag ?? hashtag) === hashtag;
  }

  /** Ties the commit to a hashtag. Two tenants may share one by chance, which must not be relied on. */
  enter(hashtag: string, name: string, tenant?: string): void {
    const home = this.home ?? (this.ownHome = { hashtag, name, tenant });
    if (!this.run.cluster) return;
    const twoTenants = tenant !== undefined && (home.tenant ?? tenant) !== tenant;
    if (twoTenants || home.hashtag !== hashtag) throw crossSlot(home, { hashtag, name, tenant });
  }

  /** A state as this run sees it. From now on only the run's own writes change that. */
  get<State>(tracked: Tracked<State>): State {
    const { parent } = this;
    if (!parent || this.states.has(tracked)) return this.peek(tracked);
    const seen = parent.get(tracked);
    this.states.set(tracked, seen);
    this.assumptions.push(() => parent.peek(tracked) === seen);
    return seen;
  }

  /** As `get`, for a search, whose result does not depend on the states that it passes over. */
  peek<State>(tracked: Tracked<State>): State {
    return (this.states.get(tracked) as State) ?? this.parent?.peek(tracked) ?? tracked.initial;
  }

  /** Replaces a state that `get` gave. */
  set<State>(tracked: Tracked<State>, state: State): void {
    this.changed = true;
    this.states.set(tracked, state);
  }

  /** Has a nested run start again if, by its end, a search of its parent has another result. */
  assumeSame(search: (buffer: TransactionBuffer) => unknown): void {
    const { parent } = this;
    if (!parent) return;
    const found = search(parent);
    this.assumptions.push(() => search(parent) === found);
    parent.assumeSame(search);
  }

  /** Registers how to take back a change to a user's object, should its write never happen. */
  onAbort(undo: () => void): void {
    this.undos.push(undo);
  }

  /** Takes back what was done to users' objects. */
  abort(): void {
    for (const undo of this.undos.splice(0).reverse()) undo();
  }

  /** Hands a nested run's writes to its parent. */
  merge(): void {
    const parent = this.parent!;
    if (this.ownHome) parent.enter(this.ownHome.hashtag, this.ownHome.name, this.ownHome.tenant);
    for (const [tracked, state] of this.states) parent.states.set(tracked, state);
    for (const write of this.writes) parent.writes.push(write);
    for (const validation of this.validations) parent.validations.push(validation);
    for (const task of this.afterCommit) parent.afterCommit.push(task);
    for (const undo of this.undos) parent.undos.push(undo);
    parent.changed ||= this.changed;
  }
}
