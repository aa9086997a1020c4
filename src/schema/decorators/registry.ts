/** Records decorator calls, whether they ran as legacy or as standard decorators. */
import 'reflect-metadata';
import type { Class } from '../types';

// Compilers give standard decorators a metadata object only if this symbol exists.
const METADATA = ((Symbol as { metadata?: symbol }).metadata ??= Symbol.for('Symbol.metadata'));

/** The part of a standard decorator's context that is used here. */
interface StandardContext {
  readonly kind: string;
  readonly name?: string | symbol;
  readonly static?: boolean;
  readonly private?: boolean;
  readonly metadata?: object;
  addInitializer(initializer: (this: never) => void): void;
}

/** A decorator for a property or method, legacy or standard. */
export interface MemberDecorator {
  (target: object, property: string | symbol, descriptor?: PropertyDescriptor): void;
  (value: unknown, context: { readonly kind: 'field' | 'accessor' | 'getter' | 'method' }): void;
}

/** A decorator for a class, legacy or standard. */
export type TypeDecorator = (
  target: abstract new (...args: never[]) => unknown,
  context?: { readonly kind: 'class' },
) => void;

/** One application of a decorator, not yet validated. */
export interface DecoratorCall {
  /** The decorator's name. */
  readonly decorator: string;
  /** What it was called with; nothing, if it was used bare. */
  readonly args: readonly unknown[];
  /** The decorated member; unset on a class. */
  readonly property?: string | symbol;
  /** Whether that member is static or #private. */
  readonly unreachable?: boolean;
  /** The member's type, if the compiler emitted one. */
  readonly emitted?: unknown;
}

/** Called once for a decorated member, at the latest when its class is first instantiated. */
export type OnClass = (owner: Class, call: DecoratorCall) => void;

/** Keyed by the class for legacy decorators, and by its metadata object for standard ones. */
const calls = new WeakMap<object, DecoratorCall[]>();

function add(key: object, call: DecoratorCall): void {
  calls.set(key, [...(calls.get(key) ?? []), call]);
}

function isContext(value: unknown): value is StandardContext {
  return (
    typeof (value as Partial<StandardContext> | null | undefined)?.addInitializer === 'function'
  );
}

function isApplication([target, second]: readonly unknown[]): boolean {
  if (isContext(second) || typeof target === 'function') return true;
  return typeof target === 'object' && (typeof second === 'string' || typeof second === 'symbol');
}

function recordStandard(use: DecoratorCall, context: StandardContext, onClass?: OnClass): void {
  const { metadata } = context;
  if (!metadata) throw new TypeError('Standard decorators need TypeScript 5.2 or later.');
  if (context.kind === 'class') return add(metadata, use);
  const call = { ...use, property: context.name, unreachable: context.static || context.private };
  add(metadata, call);
  if (!onClass || call.unreachable) return;
  let pending = true;
  context.addInitializer(function (this: object) {
    if (!pending) return;
    pending = false;
    const owner = classChain(this.constructor as Class).find((one) => metadataOf(one) === metadata);
    if (owner) onClass(owner, call);
    else pending = true;
  });
}

function record(use: DecoratorCall, [target, second]: readonly unknown[], onClass?: OnClass): void {
  if (isContext(second)) return recordStandard(use, second, onClass);
  const property = second as string | symbol | undefined;
  if (typeof target === 'function') {
    return add(target, { ...use, property, unreachable: property !== undefined });
  }
  const prototype = target as object;
  const emitted: unknown = Reflect.getOwnMetadata('design:type', prototype, property as string);
  const call = { ...use, property, emitted };
  add(prototype.constructor, call);
  onClass?.(prototype.constructor as Class, call);
}

/** Makes a decorator that only records its use. It works bare or called, legacy or standard. */
export function recorder(decorator: string, onClass?: OnClass): unknown {
  return (...args: unknown[]) =>
    isApplication(args)
      ? record({ decorator, args: [] }, args, onClass)
      : (...applied: unknown[]) => record({ decorator, args }, applied, onClass);
}

/** As `recorder`, for a decorator that is always called, and whose first argument is a function. */
export function calledRecorder(decorator: string): unknown {
  return (...args: unknown[]) =>
    (...applied: unknown[]) =>
      record({ decorator, args }, applied);
}

function metadataOf(target: Class): object | undefined {
  return Object.getOwnPropertyDescriptor(target, METADATA)?.value as object | undefined;
}

/** A class and those that it extends, the base first. */
export function classChain(target: Class): Class[] {
  const parent: unknown = Object.getPrototypeOf(target);
  return typeof parent === 'function' && parent.prototype
    ? [...classChain(parent as Class), target]
    : [target];
}

/** The decorator calls on a class itself, in the order in which they ran. */
export function ownDecorators(target: Class): readonly DecoratorCall[] {
  const metadata = metadataOf(target);
  return [...(calls.get(target) ?? []), ...((metadata && calls.get(metadata)) ?? [])];
}

/** The decorator calls on a class and its base classes, the base's first. */
export function allDecorators(target: Class): readonly DecoratorCall[] {
  return classChain(target).flatMap(ownDecorators);
}
