import { randomUUID } from 'node:crypto';
import type { Id } from '../common/id';
import { monotonicNow } from '../common/timers';
import type { Predicate } from '../engine/commit/call';
import { wrongType } from '../redis/connection';
import type { Definition } from './core/definition';
import type { Lease } from './core/lease';
import { isNil } from './core/reads';
import type { Raw } from './core/values';
import { Write } from './core/write';

const FIELD = '_loader';

/** Passes if a key holds a value, and not a loader's lease. */
export function isValue(key: string): Predicate {
  return { read: { name: 'TYPE', key }, equals: 'string' };
}

/** The arguments of SET for a value and its lifetime. */
export function setArguments(raw: Raw, lifetime: number | null | undefined): Raw[] {
  return lifetime ? [raw, 'PX', String(lifetime)] : [raw];
}

/**
 * The right to load one missing value. It is a hash at the value's own key: MGET takes it for a
 * miss, and a `set` or `delete` removes it, so a load that began before one cannot undo it.
 */
export class LoadLease implements Lease {
  /** How long the others wait for a loader that has died. */
  readonly lifetime: number;
  until = 0;
  /** The reading of `monotonicNow()` after which it is no longer renewed. */
  expires = 0;
  private readonly token = randomUUID();
  private readonly owned: Predicate;

  constructor(
    private readonly definition: Definition,
    private readonly id: Id,
    private readonly key: string,
    /** Milliseconds after which it is no longer renewed. */
    private readonly limit: number,
  ) {
    this.lifetime = Math.min(limit, 5000);
    this.owned = { read: { name: 'HGET', key, args: [FIELD] }, equals: this.token };
  }

  /** Takes it, or finds the value, or finds that another loader has it. */
  async claim(): Promise<'granted' | 'taken' | Buffer> {
    const { key, lifetime } = this;
    const asked = monotonicNow();
    const [granted, value, left] = await this.write()
      .ask('HSET', [FIELD, this.token], { read: { name: 'EXISTS', key }, min: 0, max: 0 })
      .live(lifetime, this.owned)
      .ask('GET', undefined, isValue(key))
      .ask('PTTL')
      .commit();
    if (!isNil(value)) return value as Buffer;
    if (Number(left) === -1) throw wrongType(key);
    this.until = asked + lifetime;
    this.expires = asked + this.limit;
    return isNil(granted) ? 'taken' : 'granted';
  }

  async extend(): Promise<boolean> {
    const asked = monotonicNow();
    const lifetime = Math.ceil(Math.min(this.lifetime, this.expires - asked));
    if (lifetime <= 0) return false;
    const held =
      (await this.write()
        .ask('PEXPIRE', [String(lifetime)], this.owned)
        .count()) > 0;
    if (held) this.until = asked + lifetime;
    return held;
  }

  /** Puts a value, or for null nothing, in its place. False if the lease had been lost. */
  async settle(raw: Raw | null, lifetime?: number | null): Promise<boolean> {
    const write = this.write();
    if (raw === null) write.ask('UNLINK', undefined, this.owned).freeing();
    else write.ask('SET', setArguments(raw, lifetime), this.owned);
    return !isNil((await write.commit())[0]);
  }

  private write(): Write {
    return new Write(this.definition, this.id, this.key);
  }
}
