import type { Id } from '../common/id';
import { checkArgument, FUNCTION } from '../common/options';
import { monotonicNow, sleep } from '../common/timers';
import { toMilliseconds, type WriteOptions } from '../common/ttl';
import { NO_ARGS, ReadKind } from '../engine/read/reader';
import { runOutside } from '../engine/transaction/ambient';
import type { TypeSpec } from '../schema/decorators/fields';
import { isValue, LoadLease, setArguments } from './cache-load';
import type { Definition, Kind } from './core/definition';
import { Keyed } from './core/keyed';
import { keepAlive } from './core/lease';
import { checkedList, SECONDS, VALUE_RULES, type ValueOptions } from './core/options';
import { PAGE } from './core/reads';
import { Values, type Raw } from './core/values';
import { MAX_DELAY, storeClosing, Wait } from './core/wait';
import type { Write } from './core/write';
import type { Ledger } from './transaction/ledger';

export interface CacheOptions<Type extends TypeSpec = TypeSpec> extends ValueOptions<Type> {
  /** Seconds for which others wait for one loader before the next may start. The default is 60. */
  loadTtl?: number | undefined;
}

export const CACHE: Kind<CacheOptions> = {
  name: 'cache',
  rules: { ...VALUE_RULES, loadTtl: SECONDS },
  deadlines: ['ttl'],
};

/** What a load gave. */
interface Loaded {
  readonly raw: Raw | null;
  /** A reading of `monotonicNow()` up to which no `set` or `delete` had overtaken it. */
  readonly asOf: number;
}

const OVERTAKEN: Loaded = { raw: null, asOf: -Infinity };

/** A value for each id. */
export class Cache<T> extends Keyed<CacheOptions> {
  private readonly values: Values<T>;
  /** The loads that this process's callers share, by key. */
  private readonly loads = new Map<string, Promise<Loaded>>();

  /** @internal */
  constructor(definition: Definition<CacheOptions>) {
    super(definition);
    this.values = new Values(definition);
  }

  /** The value, or `null`. */
  get(id: Id): Promise<T | null> {
    return this.definition.read('get', id, async (ledger) => {
      const key = this.keyOf(id);
      if (ledger) return this.readIn(ledger, key);
      return this.decode((await this.definition.reads.reader.strings([key]))[0], key);
    });
  }

  /** One value or `null` for each id, in order. */
  getMany(ids: readonly Id[]): Promise<(T | null)[]> {
    const { label, reads } = this.definition;
    return this.definition.read('getMany', ids, async (ledger) => {
      const keys = checkedList(label, 'ids', ids, Infinity).map((id) => this.keyOf(id));
      if (ledger) return Promise.all(keys.map((key) => this.readIn(ledger, key)));
      const values: (T | null)[] = [];
      while (values.length < keys.length) {
        const page = await reads.reader.strings(keys.slice(values.length, values.length + PAGE));
        for (const raw of page) values.push(this.decode(raw, keys[values.length]));
      }
      return values;
    });
  }

  /** Stores a value, and starts its `ttl`. */
  set(id: Id, value: T, options?: WriteOptions): Promise<void> {
    return this.definition.write('set', id, (ledger) => this.store(id, value, options, ledger));
  }

  /**
   * The value. If there is none, one caller in all processes runs its loader and stores the result,
   * and the others wait for it. A loader's `null` or `undefined` gives `null` and is not stored.
   */
  getOrLoad(id: Id, load: () => T | Promise<T>, options?: WriteOptions): Promise<T>;
  getOrLoad(
    id: Id,
    load: () => T | null | undefined | Promise<T | null | undefined>,
    options?: WriteOptions,
  ): Promise<T | null>;
  getOrLoad(id: Id, load: () => unknown, options?: WriteOptions): Promise<T | null> {
    if (!this.definition.ledger()) return this.getOrShareLoad(id, load, options);
    return this.getOrLoadInTransaction(id, load, options);
  }

  /** A value that all processes share must not come from writes that may yet be undone. */
  private async getOrLoadInTransaction(id: Id, load: () => unknown, options?: WriteOptions) {
    const { definition } = this;
    const key = this.keyOf(id);
    const own = await definition.read('getOrLoad', id, (ledger) =>
      Promise.resolve(ledger?.stateOf(key)),
    );
    if (own?.fields.size) return this.decode(own.fields.get('')!, key);
    if (!own?.cleared) {
      return runOutside(definition.context, () => this.getOrShareLoad(id, load, options));
    }
    const value = (await checkArgument(definition.label, 'loader', load, FUNCTION)()) ?? null;
    return value === null ? null : this.decode(this.values.encode(value as T), key);
  }

  private getOrShareLoad(id: Id, load: () => unknown, options?: WriteOptions): Promise<T | null> {
    const { definition } = this;
    return definition.run('getOrLoad', id, async () => {
      const key = this.keyOf(id);
      const lifetime = definition.lifetimeOf(options);
      checkArgument(definition.label, 'loader', load, FUNCTION);
      const wait = new Wait(definition, {}, Infinity);
      const began = monotonicNow();
      try {
        const [stored] = await definition.reads.reader.strings([key]);
        if (stored) return this.decode(stored, key);
        for (let shared; (shared = this.loads.get(key));) {
          const { raw, asOf } = await shared;
          if (asOf >= began) return this.decode(raw, key);
        }
        return this.decode((await this.lead(id, key, wait, load, lifetime)).raw, key);
      } finally {
        wait.end();
      }
    });
  }

  /** @internal */
  async store(id: Id, value: T, options?: WriteOptions, ledger?: Ledger): Promise<void> {
    const lifetime = this.definition.lifetimeOf(options);
    const raw = this.values.encode(value);
    const write = this.write(id).run('SET', setArguments(raw, lifetime));
    write.lifetime = lifetime ?? null;
    if (ledger) ledger.put(write, [''], raw);
    else await write.commit();
  }

  /** @internal */
  override deletion(id: Id): Write {
    const write = this.write(id);
    return write.ask('EXISTS', undefined, isValue(write.key)).run('UNLINK').freeing();
  }

  /** @internal */
  protected override async remaining(id: Id): Promise<number> {
    const keys = [this.keyOf(id)];
    const [type, left] = await this.definition.reads.reader.text(
      ['TYPE', 'PTTL'].map((name) => ({ name, keys, args: NO_ARGS, kind: ReadKind.plain })),
    );
    return (type as { ok: string }).ok === 'string' ? Number(left) : -2;
  }

  /** @internal */
  protected override ttlWrite(id: Id, lifetime: number | null): Write {
    const write = this.write(id);
    const when = isValue(write.key);
    return write.ask('EXISTS', undefined, when).live(lifetime, when);
  }

  /** @internal A loader's lease, which is a hash at the same key, is no value. */
  protected override async existsIn(ledger: Ledger, key: string): Promise<boolean> {
    const { fields, cleared } = ledger.stateOf(key);
    return fields.size > 0 || (!cleared && String(await ledger.stored('type', key)) === 'string');
  }

  private async readIn(ledger: Ledger, key: string): Promise<T | null> {
    return (await this.existsIn(ledger, key))
      ? this.decode(await ledger.read('get', key), key)
      : null;
  }

  /** Gets a missing value on behalf of this process's callers. */
  private lead(
    id: Id,
    key: string,
    wait: Wait,
    load: () => unknown,
    lifetime: number | null | undefined,
  ): Promise<Loaded> {
    const { definition } = this;
    const limit = toMilliseconds(definition.options.loadTtl ?? 60);
    const lease = new LoadLease(definition, id, key, limit);
    let overtake: () => void;
    const overtaken = new Promise<Loaded>((resolve) => (overtake = () => resolve(OVERTAKEN)));
    const own = this.waitTurn(lease, wait).then(async (stored) => {
      if (stored) return stored;
      const stop = keepAlive(lease, overtake);
      return Promise.race([this.fill(lease, load, lifetime), this.abandon(lease, wait)]).finally(
        stop,
      );
    });
    const shared = Promise.race([own, overtaken]).finally(() => this.loads.delete(key));
    shared.catch(() => undefined); // its leader gets the error from `own`
    this.loads.set(key, shared);
    return own;
  }

  /** Waits until the lease is granted, or until another loader has stored the value. */
  private async waitTurn(lease: LoadLease, wait: Wait): Promise<Loaded | undefined> {
    for (let attempt = 1; ; attempt++) {
      const asOf = monotonicNow();
      const found = await lease.claim();
      if (found !== 'taken') return found === 'granted' ? undefined : { raw: found, asOf };
      if (wait.over() || !(await wait.poll(attempt))) throw storeClosing(this.definition);
    }
  }

  private async fill(
    lease: LoadLease,
    load: () => unknown,
    lifetime: number | null | undefined,
  ): Promise<Loaded> {
    let raw: Raw | null;
    try {
      const value = (await load()) ?? null;
      raw = value === null ? null : this.values.encode(value as T);
    } catch (error) {
      await lease.settle(null).catch(() => undefined); // it runs out by itself
      throw error;
    }
    const asOf = monotonicNow();
    return { raw, asOf: (await lease.settle(raw, lifetime)) ? asOf : OVERTAKEN.asOf };
  }

  /** Rejects once the store is closing and the loader has had its time, so that close can end. */
  private async abandon(lease: LoadLease, wait: Wait): Promise<never> {
    await wait.closed();
    const left = Math.min(Math.max(lease.expires - monotonicNow(), 0), MAX_DELAY);
    await sleep(left, undefined, { ref: false });
    throw storeClosing(this.definition);
  }

  private decode(raw: Raw | null, key: string): T | null {
    return raw === null ? null : this.values.decode(raw, key);
  }
}
