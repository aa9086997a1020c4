import type { Context } from '../engine/context';
import type { TypeSpec } from '../schema/decorators/fields';
import { Cache, CACHE, type CacheOptions } from './cache';
import type { MemberOptions, ValueOptions } from './core/options';
import type { StructureRegistry } from './core/registry';
import type { TypeFor, ValueOf } from './core/values';
import { Counter, COUNTER, type CounterOptions } from './counter';
import { Leaderboard, LEADERBOARD, type LeaderboardOptions } from './leaderboard';
import { List, LIST, type ListOptions } from './list';
import { Lock, LOCK, type LockOptions } from './lock';
import { MAP, MapStructure } from './map';
import { Queue, QUEUE, type QueueOptions } from './queue';
import { Sequence, SEQUENCE, type SequenceOptions } from './sequence';
import { SET, SetStructure } from './set';
import { UNIQUE_COUNTER, UniqueCounter } from './unique-counter';

/** Members that a type argument names need their `type` too, unless they are strings. */
type OptionsFor<T, Options> = [T] extends [string]
  ? [options?: Options]
  : [options: Options & { type: TypeFor<T> }];

/**
 * The typed structures of a store, or of one tenant. Each is named once, and its methods take an id first. The type
 * of its values follows from the `type` option; for JSON, give it as the type argument.
 */
export class Structures {
  /** @internal */
  readonly context: Context;
  /** @internal */
  protected readonly registry: StructureRegistry;
  private readonly tenant: string | undefined;

  /** @internal */
  constructor(registry: StructureRegistry, tenant?: string) {
    this.context = registry.context;
    this.registry = registry;
    this.tenant = tenant;
  }

  /** A value for each id, with one loader for many callers. */
  cache<T = unknown>(name: string, options?: CacheOptions<'json' | TypeFor<T>>): Cache<T>;
  cache<const Type extends TypeSpec>(
    name: string,
    options: CacheOptions<Type>,
  ): Cache<ValueOf<Type>>;
  cache(name: string, options?: CacheOptions): Cache<unknown> {
    return this.registry.get(CACHE, name, options, this.tenant, (named) => new Cache(named));
  }

  /** A whole number for each id, with an optional window. */
  counter(name: string, options?: CounterOptions): Counter {
    return this.registry.get(COUNTER, name, options, this.tenant, (named) => new Counter(named));
  }

  /** Whole numbers that never repeat. */
  sequence(name: string, options?: SequenceOptions): Sequence {
    return this.registry.get(SEQUENCE, name, options, this.tenant, (named) => new Sequence(named));
  }

  /** A lock for each id, with a deadline and fencing numbers. */
  lock(name: string, options?: LockOptions): Lock {
    return this.registry.get(LOCK, name, options, this.tenant, (named) => new Lock(named));
  }

  /** Fields with values for each id, such as a cart. */
  map<T = unknown>(name: string, options?: ValueOptions<'json' | TypeFor<T>>): MapStructure<T>;
  map<const Type extends TypeSpec>(
    name: string,
    options: ValueOptions<Type>,
  ): MapStructure<ValueOf<Type>>;
  map(name: string, options?: ValueOptions): MapStructure<unknown> {
    return this.registry.get(MAP, name, options, this.tenant, (named) => new MapStructure(named));
  }

  /** Values for each id, newest first: a stack, or with a `cap` a feed. */
  list<T = unknown>(name: string, options?: ListOptions<'json' | TypeFor<T>>): List<T>;
  list<const Type extends TypeSpec>(name: string, options: ListOptions<Type>): List<ValueOf<Type>>;
  list(name: string, options?: ListOptions): List<unknown> {
    return this.registry.get(LIST, name, options, this.tenant, (named) => new List(named));
  }

  /** Messages for each id, oldest first, which consumers take and acknowledge. */
  queue<T = unknown>(name: string, options?: QueueOptions<'json' | TypeFor<T>>): Queue<T>;
  queue<const Type extends TypeSpec>(
    name: string,
    options: QueueOptions<Type>,
  ): Queue<ValueOf<Type>>;
  queue(name: string, options?: QueueOptions): Queue<unknown> {
    return this.registry.get(
      QUEUE,
      name,
      options,
      this.tenant,
      (named) => new Queue(named, this.registry.watcher),
    );
  }

  /** Distinct members for each id, with intersection, difference and union. */
  set<T>(name: string, ...options: OptionsFor<T, MemberOptions<TypeFor<T>>>): SetStructure<T>;
  set<const Type extends TypeSpec = StringConstructor>(
    name: string,
    options?: MemberOptions<Type>,
  ): SetStructure<ValueOf<Type>>;
  set(name: string, options?: MemberOptions): SetStructure<unknown> {
    return this.registry.get(SET, name, options, this.tenant, (named) => new SetStructure(named));
  }

  /** Members ranked by score for each id, by period if wanted. */
  leaderboard<T>(
    name: string,
    ...options: OptionsFor<T, LeaderboardOptions<TypeFor<T>>>
  ): Leaderboard<T>;
  leaderboard<const Type extends TypeSpec = StringConstructor>(
    name: string,
    options?: LeaderboardOptions<Type>,
  ): Leaderboard<ValueOf<Type>>;
  leaderboard(name: string, options?: LeaderboardOptions): Leaderboard<unknown> {
    return this.registry.get(
      LEADERBOARD,
      name,
      options,
      this.tenant,
      (named) => new Leaderboard(named),
    );
  }

  /** An estimate of each id's distinct members. */
  uniqueCounter<T>(
    name: string,
    ...options: OptionsFor<T, MemberOptions<TypeFor<T>>>
  ): UniqueCounter<T>;
  uniqueCounter<const Type extends TypeSpec = StringConstructor>(
    name: string,
    options?: MemberOptions<Type>,
  ): UniqueCounter<ValueOf<Type>>;
  uniqueCounter(name: string, options?: MemberOptions): UniqueCounter<unknown> {
    return this.registry.get(
      UNIQUE_COUNTER,
      name,
      options,
      this.tenant,
      (named) => new UniqueCounter(named),
    );
  }
}
