/** Tells class-transformer the types of nested and Date fields, so that they need no `@Type`. */
import {
  Transform,
  TransformationType,
  Type,
  type TransformFnParams,
  type TypeHelpOptions,
} from 'class-transformer';
// @ts-expect-error The package has no public way to ask whether a property has a `@Type`.
import { defaultMetadataStorage } from 'class-transformer/cjs/storage';
import { isRecord } from '../../common/values';
import type { Class } from '../types';
import { CompositeType } from './composite-types';
import type { Transformer } from './fields';
import { isTransformer } from './options';
import { compositeFromPlain, isComposite } from './plain-composites';
import { fromPlain, toPlain } from './plain-values';
import type { DecoratorCall } from './registry';
import { isThunk, readTypeOption } from './type-option';

const storage = defaultMetadataStorage as {
  findTypeMetadata(target: Class, property: string): { typeFunction: object } | undefined;
  findTransformMetadatas(
    target: Class,
    property: string,
    type: TransformationType,
  ): { transformFn: object }[];
};

type Properties = Record<string, unknown>;

const DATES = ['CreatedAt', 'UpdatedAt', 'DeletedAt'];

/** The functions that were registered here, and so may be replaced. */
const ours = new WeakSet<object>();

function classOf(option: unknown): Class | undefined {
  const type = readTypeOption(option);
  if (type.kind === 'array') return classOf(type.of);
  if (type.kind === 'class') return type.target;
  return type.kind === 'date' ? Date : undefined;
}

/** Does not call a type function: its class may not exist yet. */
function mayBeClass(option: unknown): boolean {
  if (Array.isArray(option)) return mayBeClass(option[0]);
  return isThunk(option) || option instanceof CompositeType || classOf(option) !== undefined;
}

/** Has `plainToInstance` build a map, a set or a union, unless the user gave it a `@Transform`. */
function shareComposite(owner: Class, property: string, option: unknown): void {
  if (storage.findTransformMetadatas(owner, property, TransformationType.PLAIN_TO_CLASS).length > 0)
    return;
  Transform(
    // `value` is class-transformer's copy, which lacks the keys `__proto__` and `constructor`.
    ({ obj, key, value, options }) =>
      compositeFromPlain(option, (obj as Properties)[key] ?? value, options),
    { toClassOnly: true },
  )(owner.prototype as object, property);
}

/** Registers the type of a decorated property, unless the user gave it a `@Type`. */
export function shareType(
  owner: Class,
  { decorator, args, property, emitted }: DecoratorCall,
): void {
  if (typeof property !== 'string') return;
  const { type: given, transformer } = Object(args[0]) as Record<string, unknown>;
  if (isTransformer(transformer)) return shareTransformer(owner, property, given, transformer);
  const option = DATES.includes(decorator) ? Date : (given ?? emitted);
  if (!mayBeClass(option)) return;
  const existing = storage.findTypeMetadata(owner, property);
  // An emitted type must not replace what another decorator of the property spelled out.
  if (existing && (!ours.has(existing.typeFunction) || given === undefined)) return;
  registerType(owner, property, (help?: TypeHelpOptions) => {
    if (!isComposite(option)) return classOf(option) as Class;
    // Only now can a type function be called. Transforms are looked up after this returns.
    shareComposite(owner, property, option);
    // With no type, class-transformer would take an entry named `constructor` for the class.
    const value: unknown = help?.object[property];
    return (isRecord(value) && Object.hasOwn(value, 'constructor') ? Object : undefined) as Class;
  });
}

function registerType(
  owner: Class,
  property: string,
  typeFunction: (help?: TypeHelpOptions) => Class,
): void {
  ours.add(typeFunction);
  Type(typeFunction)(owner.prototype as object, property);
}

/** Makes the stored form of a value object its plain form, unless the user gave it a `@Transform`. */
function shareTransformer(
  owner: Class,
  property: string,
  option: unknown,
  transformer: Transformer,
): void {
  // The default step must not construct the value object, whose constructor needs arguments.
  registerType(owner, property, () => Object);
  const transform = ({ value, obj, key, type }: TransformFnParams): unknown => {
    const all = storage.findTransformMetadatas(owner, property, type);
    if (all.some(({ transformFn }) => !ours.has(transformFn))) return value;
    const given: unknown = (obj as Record<string, unknown>)[key] ?? value;
    if (type === TransformationType.PLAIN_TO_CLASS) return fromPlain(transformer, option, given);
    const plain = toPlain(transformer, option, given);
    return type === TransformationType.CLASS_TO_CLASS
      ? fromPlain(transformer, option, plain)
      : plain;
  };
  ours.add(transform);
  Transform(transform)(owner.prototype as object, property);
}
