/** Relation properties in a write: a parent sets its id field, and changed children are refused. */
import type { Id } from '../../common/id';
import { isRecord } from '../../common/values';
import type { Row } from '../codec/types';
import { propertyWithRole } from '../decorators/members';
import type { RelationModel } from '../model';
import { inside, refuse, type ValidationContext } from '../validation-context';
import { classOf, isOfOtherModel } from './classes';
import { UNSET } from './patch';
import type { FieldMapping, Shape } from './shape';
import type { Properties } from './types';

/** An entity's relation properties at one moment. Arrays are copies. */
export type RelationValues = ReadonlyMap<string, unknown>;

/** The new values of the id fields whose `@ManyToOne` property was set. Undefined unsets one. */
export type ParentIds = ReadonlyMap<FieldMapping, unknown>;

interface RelationProperty extends RelationModel {
  readonly context: ValidationContext;
  /** Whether a new instance holds a value, such as `null` or `[]`. */
  readonly defaulted: boolean;
}

interface ParentProperty extends RelationProperty {
  readonly mapping: FieldMapping;
  /** The parent's id property. */
  readonly key: string;
  /** The parent's partition key property, if it has one. */
  readonly partitionKey: string | undefined;
  /** What a new instance holds in the id field. */
  readonly defaultId: unknown;
}

/** What each entity's relations held when it was loaded or last saved. */
const remembered = new WeakMap<object, RelationValues>();
/** For an included parent, the ids of its children, so that a spread of a child is recognised. */
const includedIn = new WeakMap<object, Set<unknown>>();
/** The elements that an included array came with. */
const includedArrays = new WeakMap<object, readonly unknown[]>();
/** For an included child, what tells whether it has unsaved changes. */
const changeDetectors = new WeakMap<object, (child: object) => boolean>();

function sameElements(a: unknown, b: readonly unknown[]): boolean {
  if (!Array.isArray(a) || a.length !== b.length) return false;
  const others = new Set(b);
  return a.every((one) => others.has(one));
}

function refuseMismatch({ context, by }: RelationProperty): never {
  return refuse(context, `and ${by} name different records; set only one of them`);
}

function parentId({ context, target, key, mapping, by }: ParentProperty, parent: unknown): unknown {
  if (parent === null) {
    if (mapping.field.nullable) return null;
    if (mapping.field.optional) return undefined;
    refuse(
      context,
      `cannot be null, since ${by} is required; give it a parent, or make ${by} nullable`,
    );
  }
  if (!isRecord(parent) || isOfOtherModel(target, parent)) {
    return refuse(
      context,
      `must be a ${target.name} or null; to give only an id, set ${by}`,
      parent,
    );
  }
  const text = `has no ${key} yet; store the ${target.name} first, with its own repository, or set ${by}`;
  return parent[key] ?? refuse(context, text);
}

/** The relation properties of one entity class. */
export class RelationProperties {
  readonly properties: readonly string[];
  private readonly parents: ParentProperty[] = [];
  private readonly children: RelationProperty[] = [];
  private readonly id: string;

  constructor(
    private readonly shape: Shape,
    relations: readonly RelationModel[],
  ) {
    const fresh = new shape.target!() as Properties;
    this.id = shape.mappings.find(({ field }) => field.role === 'id')!.property;
    this.properties = relations.map(({ property }) => property);
    for (const relation of relations) {
      const { property, target, by } = relation;
      const defaulted = fresh[property] !== undefined;
      const mapped = { ...relation, context: inside(shape.context, property), defaulted };
      if (relation.many) {
        this.children.push(mapped);
        continue;
      }
      this.parents.push({
        ...mapped,
        key: propertyWithRole(target, 'id')!,
        partitionKey: propertyWithRole(target, 'partitionKey'),
        mapping: shape.mapping(by)!,
        defaultId: fresh[by],
      });
    }
  }

  /** Removes a default `null` from an instance that has a parent, so that assigning `null` is a change. */
  clearDefaults<T extends object>(entity: T, row: Row): T {
    for (const { defaulted, property, mapping } of this.parents) {
      if (defaulted && row[mapping.position] !== null) Reflect.set(entity, property, undefined);
    }
    return entity;
  }

  /** The parents in some input that have a partition key, each with the tenant that it shows. */
  scopedParents(data: object): { parent: object; tenant: Id | undefined }[] {
    return this.parents.flatMap(({ property, partitionKey }) => {
      const parent = (data as Properties)[property];
      return partitionKey && isRecord(parent)
        ? { parent, tenant: parent[partitionKey] as Id | undefined }
        : [];
    });
  }

  /** What an entity's relations hold now. */
  read(entity: object): RelationValues {
    const values = this.properties.map((property): [string, unknown] => {
      const value = (entity as Properties)[property];
      return [property, Array.isArray(value) ? value.slice() : value];
    });
    return new Map(values);
  }

  /** Marks these relation values as unchanged. Returns a function that undoes it. */
  remember(entity: object, related = this.read(entity)): () => void {
    const previous = remembered.get(entity);
    remembered.set(entity, related);
    return () => (previous ? remembered.set(entity, previous) : remembered.delete(entity));
  }

  /** As `remember`, for included relations, which also count as unchanged in a spread of the entity. */
  rememberLoaded(entity: object, hasUnsavedChanges: (child: object) => boolean): void {
    const related = this.read(entity);
    this.remember(entity, related);
    for (const [property, copy] of related) {
      const value = (entity as Properties)[property];
      if (Array.isArray(value)) {
        includedArrays.set(value, copy as unknown[]);
        for (const child of value)
          if (isRecord(child)) changeDetectors.set(child, hasUnsavedChanges);
      } else if (isRecord(value)) {
        const owners = includedIn.get(value) ?? new Set();
        includedIn.set(value, owners.add((entity as Properties)[this.id]));
      }
    }
  }

  /** Checks the relations in some input, and gives the parent ids that they set. */
  resolve(data: unknown, loaded: Row | undefined, isPatch = false): ParentIds | undefined {
    if (!isRecord(data)) return undefined;
    for (const relation of this.children) this.checkChildren(relation, data, !!loaded, isPatch);
    let ids: Map<FieldMapping, unknown> | undefined;
    for (const relation of this.parents) {
      const parent = data[relation.property];
      if (parent === undefined || parent === remembered.get(data)?.get(relation.property)) continue;
      const given = data[relation.by];
      const isNew = !loaded && classOf(data) === this.shape.target;
      const initial = loaded
        ? loaded[relation.mapping.position]
        : isNew
          ? relation.defaultId
          : undefined;
      // The class's own default of null is no change.
      if (parent === null && relation.defaulted && (isNew || initial === null)) continue;
      const idChanged = given !== initial && (given !== undefined || !!loaded);
      // A spread of a loaded entity still holds the included parent, or null: see `checkNulls`.
      if (idChanged && !loaded) {
        if (parent === null ? !isNew : includedIn.get(parent)?.has(data[this.id])) continue;
      }
      const id = parentId(relation, parent);
      if (!idChanged) (ids ??= new Map()).set(relation.mapping, id);
      else if ((id ?? null) !== (given ?? null)) refuseMismatch(relation);
    }
    return ids;
  }

  /**
   * Refuses plain data with a null parent beside a parent id. The exception is what may be a spread
   * of an entity that held that null before the caller set the id. `stored` is unset for an insert.
   */
  checkNulls(input: object, stored: Row | undefined): void {
    const data = input as Properties;
    for (const relation of this.parents) {
      const { property, by, mapping, onDelete, defaulted } = relation;
      const id = data[by] ?? UNSET;
      if (data[property] !== null || id === UNSET || classOf(data) === this.shape.target) continue;
      if (!stored && defaulted) continue;
      // Under 'ignore', `include` also gives null for the id of a deleted parent.
      const loadsAsNull =
        onDelete === 'ignore' || (stored && (stored[mapping.position] ?? null) === null);
      if (!loadsAsNull || data[this.id] === undefined) refuseMismatch(relation);
    }
  }

  /** The parent properties that no longer match their id field, after a save changed that field. */
  outdated(related: RelationValues, before: Row | undefined, after: Row): string[] {
    return this.parents.flatMap(({ property, key, mapping: { position } }) => {
      const parent = related.get(property) as Properties | null | undefined;
      if (parent === undefined || (before && before[position] === after[position])) return [];
      return (parent?.[key] ?? null) === (after[position] ?? null) ? [] : property;
    });
  }

  private checkChildren(
    relation: RelationProperty,
    data: Properties,
    isLoaded: boolean,
    isPatch: boolean,
  ): void {
    const { property, context, target, by, through, defaulted } = relation;
    const value = data[property];
    if (value === undefined) return;
    const known =
      (remembered.get(data)?.get(property) as unknown[] | null | undefined) ??
      (isLoaded ? undefined : includedArrays.get(value as object));
    const isEmpty = value === null || sameElements(value, []);
    // On a stored record an empty array would ask to remove the children, so it is refused too.
    const harmless = isEmpty && (defaulted || value === null || !(isLoaded || isPatch));
    if (known?.some((child) => changeDetectors.get(child as object)?.(child as object))) {
      refuse(
        context,
        `holds a ${target.name} with unsaved changes, which this write would not store; first await save(child) on the repository of ${target.name}`,
      );
    }
    if (known ? sameElements(value ?? [], known) : harmless) return;
    if (through) {
      refuse(
        context,
        `is a @ManyToMany, which no write stores; leave it out, and with the repository of ${through.name}, insert a record to link a ${target.name} and delete that record to unlink it`,
      );
    }
    refuse(
      context,
      `is a @OneToMany, which no write stores; leave it out, and insert, update or delete each child with the repository of ${target.name}, setting its ${by}`,
    );
  }
}
