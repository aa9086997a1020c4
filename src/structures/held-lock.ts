import { ConflictError } from '../common/errors';
import type { Id } from '../common/id';
import { monotonicNow } from '../common/timers';
import type { Predicate } from '../engine/commit/call';
import { ambientBuffer } from '../engine/transaction/ambient';
import type { TransactionBuffer } from '../engine/transaction/buffer';
import type { Definition } from './core/definition';
import { StructureWrite } from './core/write';
import type { HoldEntry, LockHolds } from './lock-holds';
import { KeptLocks } from './transaction/kept-locks';
import { StructureView } from './transaction/view';

/** A lock as Redis granted it. */
interface LockGrant {
  readonly entry: HoldEntry;
  readonly key: string;
  readonly token: string;
  readonly fence: number;
  readonly ttlMs: number;
  /** The reading of `monotonicNow()` before the request was sent. */
  readonly requestedAt: number;
  /** The server time that `holds` has for its end. */
  readonly deadline: number;
  readonly holds: LockHolds;
  /** Called after a release. */
  onReleased(): void;
}

/** A lock as its owner holds it. */
export class HeldLock {
  readonly id: Id;
  /** The random text that marks this owner in Redis. */
  readonly token: string;
  /** Higher than that of every earlier owner. Give it to whatever the lock protects. */
  readonly fence: number;
  /** @internal */
  readonly definition: Definition;
  /** @internal */
  readonly key: string;
  /** @internal */
  readonly holdsKey: string;
  /** @internal Passes while this owner holds the lock. */
  readonly owned: Predicate;
  /** @internal */
  ttlMs: number;
  /** @internal */
  validUntil: number;
  /** @internal Its owner has released it, though a transaction may still keep it. */
  released = false;
  /** @internal Called when `renew` changes the ttl, or finds the lock lost. */
  onChange: ((held: boolean) => void) | undefined;
  /** @internal */
  deadline: number;
  private readonly grant: LockGrant;

  /** @internal */
  constructor(definition: Definition, grant: LockGrant) {
    ({ id: this.id, holdsKey: this.holdsKey } = grant.entry);
    ({ token: this.token, fence: this.fence, ttlMs: this.ttlMs } = grant);
    this.definition = definition;
    this.grant = grant;
    this.key = grant.key;
    this.deadline = grant.deadline;
    this.validUntil = grant.requestedAt + grant.ttlMs;
    this.owned = { read: { name: 'GET', key: grant.key }, equals: grant.token };
    grant.holds.watch(this);
  }

  /** Holds it for this many seconds from now; by default, as many as last time. False if it is lost. */
  renew(seconds?: number): Promise<boolean> {
    const { definition } = this;
    return definition.run('renew', this.id, async () => {
      if (seconds !== undefined) {
        this.ttlMs = definition.duration('ttl', seconds);
        // Assume the shorter ttl now: Redis may apply it even if the reply is lost.
        this.validUntil = Math.min(this.validUntil, monotonicNow() + this.ttlMs);
        this.onChange?.(true);
      }
      const held = await this.extend();
      if (!held) this.onChange?.(false);
      return held;
    });
  }

  /** Frees it. False if it had been lost, in which case another owner's hold is left alone. */
  release(): Promise<boolean> {
    return this.definition.run('release', this.id, () => this.free());
  }

  /** @internal */
  joinTransaction(buffer: TransactionBuffer): JoinedLock {
    return new JoinedLock(this, buffer);
  }

  /** @internal */
  async extend(): Promise<boolean> {
    const { ttlMs } = this;
    const { holds } = this.grant;
    const requestedAt = monotonicNow();
    const deadline = holds.now() + ttlMs;
    const write = this.write()
      .runForReply('PEXPIRE', [String(ttlMs)], this.owned)
      .add(holds.set(this, deadline, this.owned));
    if (!(await this.commitAsOwner(write))) return false;
    holds.watch(this);
    this.validUntil = requestedAt + Math.min(ttlMs, this.ttlMs);
    this.deadline = deadline;
    return true;
  }

  /** @internal Frees it now, or when the caller's transaction ends. */
  async free(): Promise<boolean> {
    const buffer = ambientBuffer(this.definition.context);
    return buffer ? KeptLocks.of(buffer).release(this, buffer) : this.unlock();
  }

  /** @internal */
  async unlock(): Promise<boolean> {
    const { grant, owned } = this;
    const { holds } = grant;
    const write = this.write()
      .add(holds.remove(this, owned))
      .runForReply('UNLINK', undefined, owned);
    const held = await this.commitAsOwner(write.markFreeing()).finally(() => holds.unwatch(this));
    this.released ||= held;
    if (held) grant.onReleased();
    return held;
  }

  /** @internal */
  lostError(): ConflictError {
    const entity = this.definition.label;
    const message = `The ${entity} was lost, so another owner may have run meanwhile; raise its ttl, or check the fencing number.`;
    return new ConflictError(message, { entity, id: this.id });
  }

  /** Commits a write that replies 1 if this owner holds the lock, and says whether it did. */
  private async commitAsOwner(write: StructureWrite): Promise<boolean> {
    const { holds } = this.grant;
    const requestedAt = monotonicNow();
    const held = (await write.commitAndSum()) > 0;
    holds.noteReply(requestedAt);
    if (held) return true;
    if (holds.steppedSince(this.grant.requestedAt)) {
      await holds.restore(this);
      if ((await write.commitAndSum()) > 0) return true;
    }
    await holds.forget(this);
    return false;
  }

  private write(): StructureWrite {
    return new StructureWrite(this.definition, this.id, this.key, 'records');
  }
}

/** A held lock in a transaction. */
export class JoinedLock extends StructureView<HeldLock> {
  /** Makes the commit a `ConflictError` unless the lock is still this owner's at that moment. */
  assertHeld(): Promise<void> {
    const lock = this.structure;
    return this.run('assertHeld', lock.id, (tx) =>
      tx.require(lock.owned, () => {
        throw lock.lostError();
      }),
    );
  }
}
