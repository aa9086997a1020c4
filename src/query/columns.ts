import { ValidationError } from '../common/errors';
import { ID_INDEX } from '../indexes/kinds/id';
import type { IndexKind } from '../indexes/kinds/index-kind';
import { foldsField, lacksArray } from '../indexes/kinds/ordered';
import { END, partOf } from '../indexes/member';
import type { Layout } from '../records/layout';
import type { Row } from '../schema/codec/types';
import { elementType } from '../schema/codec/wire';
import { nestedFields, resolvePath, valueAt, valuesAt, type FieldPath } from '../schema/paths';
import type { EntitySchema } from '../schema/types';
import { combinatorHint, JSON_HINT } from './hints';
import { NULL_KEY } from './spans';

/** A field as a query or an index compares it. */
export interface Column {
  readonly path: FieldPath;
  /** Its text compares without case. */
  readonly folded: boolean;
}

/** An index as the planner sees it. The last column is always the id. */
export interface QueryIndex {
  readonly name: string;
  readonly columns: readonly Column[];
  readonly ordered: boolean;
  /** Set if it is unique. */
  readonly unique?: IndexKind;
}

function isText({ type }: FieldPath): boolean {
  return type.kind === 'string' || type.kind === 'enum';
}

/** The key of a column that has one value. */
export function keyOf({ path, folded }: Column, row: Row): string {
  return partOf(path.type, valueAt(row, path), folded) + END;
}

/** What queries can name and use in one layout. */
export class Columns {
  readonly entity: string;
  readonly id: Column;
  readonly idIndex: QueryIndex;
  /** The indexes that are complete. */
  readonly ready: readonly QueryIndex[];
  readonly building: readonly QueryIndex[];
  private readonly known = new Map<string, Column>();

  constructor(
    readonly layout: Layout,
    private readonly declared: EntitySchema,
  ) {
    const { schema, indexes, at } = layout;
    this.entity = schema.name;
    this.id = {
      path: resolvePath(schema.fields, schema.fields[at.id].name, 'name')!,
      folded: false,
    };
    this.idIndex = { name: ID_INDEX, columns: [this.id], ordered: true };
    const inState = (state: string) =>
      indexes.filter((index) => index.state === state).map((index) => this.describe(index));
    this.ready = inState('ready');
    this.building = inState('building');
  }

  /** The column for a dotted property. */
  get(property: string): Column {
    let column = this.known.get(property);
    if (column) return column;
    const { entity } = this;
    const path = resolvePath(this.layout.schema.fields, property, 'property');
    if (!path) {
      const field = property.slice(0, 100);
      const message = `${entity} has no field ${JSON.stringify(field)}; ${this.hintFor(field)}.`;
      throw new ValidationError(message, { entity, field });
    }
    column = { path, folded: isText(path) && path.field.role !== 'id' && this.ignoresCase(path) };
    this.known.set(property, column);
    return column;
  }

  /** The keys of an array's elements; the key of null if there is no array. */
  keysOf({ path, folded }: Column, row: Row): string[] {
    if (lacksArray(row, path, this.layout.schema.fields)) return [NULL_KEY];
    return valuesAt(row, path).map((value) => partOf(path.type, value, folded) + END);
  }

  /** What to write in place of a property that is no field. */
  private hintFor(property: string): string {
    const { schema, owner } = this.layout;
    const parts = property.split('.');
    const relation = owner?.model?.relations?.find((one) => one.property === parts[0]);
    if (relation) {
      const load = `load it with include: ['${relation.property}']`;
      return relation.many
        ? `${parts[0]} is a relation, so query its own repository, or ${load}`
        : `${parts[0]} is a relation, so name its field ${relation.by}, or ${load}`;
    }
    if (property === '_id' || property === 'id') return `its id is ${this.id.path.property}`;
    let level = schema.fields;
    for (const part of parts) {
      const field = level.find((one) => one.property === part && !one.undeclared);
      if (!field) break;
      if (elementType(field.type).kind === 'json') return JSON_HINT;
      level = nestedFields(field.type);
    }
    const known = level.filter((one) => !one.undeclared).map((one) => one.property);
    if (known.length === 0) return 'only a nested class has dotted fields';
    return combinatorHint(property) ?? `use one of ${known.join(', ')}`;
  }

  /** A field's own index decides. Without one, every compound index on it must agree. */
  private ignoresCase(path: FieldPath): boolean {
    const covering = this.declared.indexes.filter((index) => index.fields.includes(path.name));
    const own = covering.filter((index) => index.fields.length === 1);
    if (own.length > 0) return own.some((index) => foldsField(index, path.name));
    return covering.length > 0 && covering.every((index) => foldsField(index, path.name));
  }

  private describe(index: IndexKind): QueryIndex {
    const { name, ordered, unique } = index;
    const columns = index.paths.map((path, at) => ({
      path,
      folded: index.folded[at] && isText(path),
    }));
    return { name, columns: [...columns, this.id], ordered, unique: unique ? index : undefined };
  }
}
