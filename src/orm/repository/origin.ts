import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import type { Guess } from '../../records/write/read-modify-write';
import type { Row } from '../../schema/codec/types';
import { pickFields } from '../../schema/mapping/undeclared';
import type { Baseline } from './baseline';

/** The record that an entity was loaded from, which `save` compares it with. */
export interface Origin {
  readonly table: Table;
  readonly layout: Layout;
  /** The entity's fields as they were when it was loaded or last saved. */
  readonly base: Row;
  /** The whole record at that time, if known. `save` tries it first, to skip a read. */
  readonly seen: Guess | undefined;
  /** The only top-level fields that it was loaded with. */
  readonly select: readonly number[] | undefined;
  readonly baseline: Baseline | undefined;
}

/** Returns its argument, so that a subclass's fields are added to that object. */
class ReturnsTarget {
  constructor(target: object) {
    return target;
  }
}

/**
 * Its constructor adds a private field to the object that it is given. No copy, comparison or
 * serialiser sees such a field, and it costs a fraction of an entry in a WeakMap.
 */
class OriginField extends ReturnsTarget {
  #origin: Origin | undefined;

  static get(entity: object): Origin | undefined {
    return #origin in entity ? entity.#origin : undefined;
  }

  static set(entity: object, origin: Origin | undefined): void {
    (#origin in entity ? entity : new OriginField(entity)).#origin = origin;
  }
}

export function originOf(entity: object): Origin | undefined {
  return OriginField.get(entity);
}

/** The origin of some input, if it is a loaded entity of the table's class. */
export function originIn(model: Table['model'], data: unknown): Origin | undefined {
  const origin = typeof data === 'object' && data !== null ? OriginField.get(data) : undefined;
  return origin && origin.table.model?.target === model?.target ? origin : undefined;
}

/** The fields that an entity was loaded with. */
export function loadedFields({ base, select }: Origin): Row {
  return select ? pickFields(base, select) : base;
}

/** The fields that some input was loaded with, if it is a loaded entity of the table's class. */
export function loadedRow(table: Table, data: unknown): Row | undefined {
  const origin = originIn(table.model, data);
  return origin && loadedFields(origin);
}

export function setOrigin(entity: object, origin: Origin | undefined): void {
  OriginField.set(entity, origin);
}
