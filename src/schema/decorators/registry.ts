/** Where decorators leave their notes, whether they ran as legacy or as standard decorators. */
import 'reflect-metadata';
import type { Class } from '../types';

// Compilers give standard decorators a metadata object only if this symbol exists.
const METADATA = ((Symbol as { metadata?: symbol }).metadata ??= Symbol.for('Symbol.metadata'));

/** The part of a standard decorator's context that is used here. */
interface Context {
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

/** One use of a decorator. Nothing in it has been checked. */
export interface Note {
  /** The decorator's name. */
  readonly decorator: string;
  /** What it was called with; nothing, if it was used bare. */
  readonly args: readonly unknown[];
  /** The member that it stands on; unset on a class. */
  readonly property?: string | symbol;
  /** Whether that member is static or #private. */
  readonly unreachable?: boolean;
  /** The member's type, if the compiler emitted one. */
  readonly emitted?: unknown;
}

/** Called once for a member's note, at the latest when its class is first instantiated. */
export type OnClass = (owner: Class, note: Note) => void;

/** Keyed by the class for legacy decorators, and by its metadata object for standard ones. */
const notes = new WeakMap<object, Note[]>();

function add(key: object, note: Note): void {
  notes.set(key, [...(notes.get(key) ?? []), note]);
}

function isContext(value: unknown): value is Context {
  return typeof (value as Partial<Context> | null | undefined)?.addInitializer === 'function';
}

function isApplication([target, second]: readonly unknown[]): boolean {
  if (isContext(second) || typeof target === 'function') return true;
  return typeof target === 'object' && (typeof second === 'string' || typeof second === 'symbol');
}

function recordStandard(use: Note, context: Context, onClass?: OnClass): void {
  const { metadata } = context;
  if (!metadata) throw new TypeError('Standard decorators need TypeScript 5.2 or later.');
  if (context.kind === 'class') return add(metadata, use);
  const note = { ...use, property: context.name, unreachable: context.static || context.private };
  add(metadata, note);
  if (!onClass || note.unreachable) return;
  let pending = true;
  context.addInitializer(function (this: object) {
    if (!pending) return;
    pending = false;
    const owner = lineage(this.constructor as Class).find((one) => metadataOf(one) === metadata);
    if (owner) onClass(owner, note);
    else pending = true;
  });
}

function record(use: Note, [target, second]: readonly unknown[], onClass?: OnClass): void {
  if (isContext(second)) return recordStandard(use, second, onClass);
  const property = second as string | symbol | undefined;
  if (typeof target === 'function') {
    return add(target, { ...use, property, unreachable: property !== undefined });
  }
  const prototype = target as object;
  const emitted: unknown = Reflect.getOwnMetadata('design:type', prototype, property as string);
  const note = { ...use, property, emitted };
  add(prototype.constructor, note);
  onClass?.(prototype.constructor as Class, note);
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
export function lineage(target: Class): Class[] {
  const parent: unknown = Object.getPrototypeOf(target);
  return typeof parent === 'function' && parent.prototype
    ? [...lineage(parent as Class), target]
    : [target];
}

/** The notes on a class itself, in the order in which its decorators ran. */
export function ownNotes(target: Class): readonly Note[] {
  const metadata = metadataOf(target);
  return [...(notes.get(target) ?? []), ...((metadata && notes.get(metadata)) ?? [])];
}

/** The notes on a class and on those that it extends, the base's first. */
export function allNotes(target: Class): readonly Note[] {
  return lineage(target).flatMap(ownNotes);
}
