/** Tells class-transformer the types of nested and Date fields, so that they need no `@Type`. */
import { Type } from 'class-transformer';
// @ts-expect-error The package has no public way to ask whether a property has a `@Type`.
import { defaultMetadataStorage } from 'class-transformer/cjs/storage';
import type { Class } from '../types';
import type { DecoratorCall } from './registry';
import { isThunk, readTypeOption } from './type-option';

const storage = defaultMetadataStorage as {
  findTypeMetadata(target: Class, property: string): { typeFunction: object } | undefined;
};

/** The type functions that were registered here, and so may be replaced. */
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
  return isThunk(option) || classOf(option) !== undefined;
}

/** Registers the type of a decorated property, unless the user gave it a `@Type`. */
export function shareType(
  owner: Class,
  { decorator, args, property, emitted }: DecoratorCall,
): void {
  if (typeof property !== 'string') return;
  const given = (args[0] as { type?: unknown } | null | undefined)?.type;
  const option = decorator === 'CreatedAt' || decorator === 'UpdatedAt' ? Date : (given ?? emitted);
  if (!mayBeClass(option)) return;
  const existing = storage.findTypeMetadata(owner, property);
  // An emitted type must not replace what another decorator of the property spelled out.
  if (existing && (!ours.has(existing.typeFunction) || given === undefined)) return;
  const typeFunction = () => classOf(option) as Class;
  ours.add(typeFunction);
  Type(typeFunction)(owner.prototype as object, property);
}
