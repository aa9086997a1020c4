import { buildEntities } from '../../src/schema/build/entities';
import { Entity, Field, PrimaryKey } from '../../src/schema/decorators/fields';

/** A class whose properties have these decorators, or these `@Field` options, and these defaults. */
export function nested(fields: Record<string, any>, defaults = {}): any {
  class Thing {
    constructor() {
      Object.assign(this, defaults);
    }
  }
  for (const [property, given] of Object.entries(fields)) {
    for (const one of [given].flat())
      (typeof one === 'function' ? one : Field(one))(Thing.prototype, property);
  }
  return Thing;
}

/** The same as an entity, with a numeric id unless `fields` has its own. */
export function define(
  fields: Record<string, any>,
  { name = 'thing', defaults = {}, on = [], ...options }: any = {},
) {
  const target = nested({ id: PrimaryKey({ type: Number, tag: 1 }), ...fields }, defaults);
  for (const decorator of [...on, Entity(name, options)]) decorator(target);
  return target;
}

export const schemaOf = (...args: Parameters<typeof define>) =>
  buildEntities([define(...args)])[0].schema;
