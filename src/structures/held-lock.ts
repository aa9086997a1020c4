import { ConflictError } from '../common/errors';
import type { Id } from '../common/id';
import { monotonicNow } from '../common/timers';
import type { Predicate } from '../engine/commit/call';
import { ambientBuffer } from '../engine/transaction/ambient';
import type { Definition } from './core/definition';
import { Write } from './core/write';
import { KeptLocks } from './transaction/kept-locks';

/** What Redis granted. */
interface Grant {
  readonly id: Id;
  readonly key: string;
  readonly token: string;
  readonly fence: number;
  readonly lifetime: number;
  /** The reading of `monotonicNow()` before it was asked for. */
  readonly asked: number;
  /** Called after a release. */
  freed(): void;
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
  /** @internal Passes while this owner holds the lock. */
  readonly owned: Predicate;
  /** @internal */
  lifetime: number;
  /** @internal */
  until: number;
  /** @internal Its owner has let it go. */
  released = false;
  /** @internal Told when its owner changes its lifetime, or finds that it is no longer held. */
  changed: ((held: boolean) => void) | undefined;
  private readonly grant: Grant;

  /** @internal */
  constructor(definition: Definition, grant: Grant) {
    ({ id: this.id, token: this.token, fence: this.fence, lifetime: this.lifetime } = grant);
    this.definition = definition;
    this.grant = grant;
    this.until = grant.asked + grant.lifetime;
    this.owned = { read: { name: 'GET', key: grant.key }, equals: grant.token };
  }

  /** Holds it for this many seconds from now; by default, as many as last time. False if it is lost. */
  renew(seconds?: number): Promise<boolean> {
    const { definition } = this;
    return definition.run('renew', this.id, async () => {
      if (seconds !== undefined) {
        this.lifetime = definition.duration('ttl', seconds);
        // A shorter hold may apply even if Redis does not confirm it.
        this.until = Math.min(this.until, monotonicNow() + this.lifetime);
        this.changed?.(true);
      }
      const held = await this.extend();
      if (!held) this.changed?.(false);
      return held;
    });
  }

  /** Frees it. False if it had been lost, in which case another owner's hold is left alone. */
  release(): Promise<boolean> {
    return this.definition.run('release', this.id, () => this.free());
  }

  /** @internal */
  async extend(): Promise<boolean> {
    const { lifetime } = this;
    const asked = monotonicNow();
    const held =
      (await this.write()
        .ask('PEXPIRE', [String(lifetime)], this.owned)
        .count()) > 0;
    if (held) this.until = asked + Math.min(lifetime, this.lifetime);
    return held;
  }

  /** @internal Frees it now, or when the caller's transaction has committed the writes made under it. */
  async free(): Promise<boolean> {
    const buffer = ambientBuffer(this.definition.context);
    if (!buffer?.dirty) return this.unlock();
    if (this.released || !(await this.extend())) return false;
    buffer.run.companion(KeptLocks).keep(this, buffer);
    return (this.released = true);
  }

  /** @internal */
  async unlock(): Promise<boolean> {
    const held = (await this.write().ask('UNLINK', undefined, this.owned).freeing().count()) > 0;
    this.released ||= held;
    if (held) this.grant.freed();
    return held;
  }

  /** @internal */
  loss(): ConflictError {
    const entity = this.definition.label;
    const message = `The ${entity} was lost, so another owner may have run meanwhile; raise its ttl, or check the fencing number.`;
    return new ConflictError(message, { entity, id: this.id });
  }

  private write(): Write {
    return new Write(this.definition, this.id, this.grant.key, 'records');
  }
}
