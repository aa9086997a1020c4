import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import type { Guess } from '../../records/write/read-modify-write';
import type { Row } from '../../schema/codec/types';
import { pickFields } from '../../schema/mapping/undeclared';
import type { Baseline } from './baseline';

/** Where an entity came from, for `save` to tell what has changed since. */
export interface Origin {
  readonly table: Table;
  readonly layout: Layout;
  /** The entity's fields as they were when it was loaded or last saved. */
  readonly base: Row;
  /** The whole record at that time, where that is known. */
  readonly seen: Guess | undefined;
  /** The only top-level fields that it was loaded with. */
  readonly select: readonly number[] | undefined;
  readonly baseline: Baseline | undefined;
}

class Identity {
  constructor(target: object) {
    return target;
  }
}

/**
 * Its constructor adds a private field to the object that it is given. No copy, comparison or
 * serialiser sees such a field, and it costs a fraction of an entry in a WeakMap.
 */
class Marked extends Identity {
  #origin: Origin | undefined;

  static get(entity: object): Origin | undefined {
    return #origin in entity ? entity.#origin : undefined;
  }

  static set(entity: object, origin: Origin | undefined): void {
    (#origin in entity ? entity : new Marked(entity)).#origin = origin;
  }
}

export function originOf(entity: object): Origin | undefined {
  return Marked.get(entity);
}

/** The fields that some input was loaded with, if it is a loaded entity of a table's class. */
export function loadedRow({ model }: Table, data: unknown): Row | undefined {
  const origin = typeof data === 'object' && data !== null ? originOf(data) : undefined;
  if (!origin || origin.table.model?.target !== model?.target) return undefined;
  return origin.select ? pickFields(origin.base, origin.select) : origin.base;
}

export function setOrigin(entity: object, origin: Origin | undefined): void {
  Marked.set(entity, origin);
}
