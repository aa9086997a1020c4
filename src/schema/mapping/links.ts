/** What a write makes of relation properties: a parent sets its id field, and children are refused. */
import { isRecord } from '../../common/values';
import type { Row } from '../codec/types';
import { readMembers } from '../decorators/members';
import type { RelationModel } from '../model';
import { classOf, isOfOtherModel } from './classes';
import type { Shape, Slot } from './shape';
import { inside, refuse, type Site } from './site';

type Properties = Record<string, unknown>;

/** An entity's relation properties at one moment. Arrays are copies. */
export type Related = ReadonlyMap<string, unknown>;

/** The id fields that follow their relations, with their new values. Undefined unsets one. */
export type ParentIds = ReadonlyMap<Slot, unknown>;

interface Link extends RelationModel {
  readonly site: Site;
  /** Whether a new instance holds a value, such as `null` or `[]`. */
  readonly defaulted: boolean;
}

interface ParentLink extends Link {
  readonly slot: Slot;
  /** The parent's id property. */
  readonly key: string;
  /** What a new instance holds in the id field. */
  readonly defaultId: unknown;
}

/** What each entity's relations held when it was loaded or last saved. */
const remembered = new WeakMap<object, Related>();
/** The ids of the records that a parent was included in. It lets a spread of one be recognised. */
const includedIn = new WeakMap<object, Set<unknown>>();
/** The elements that an included array came with. */
const includedArrays = new WeakMap<object, readonly unknown[]>();

function sameElements(a: unknown, b: readonly unknown[]): boolean {
  if (!Array.isArray(a) || a.length !== b.length) return false;
  const others = new Set(b);
  return a.every((one) => others.has(one));
}

function disagreement({ site, by }: Link): never {
  return refuse(site, `and ${by} name different records; set only one of them`);
}

function idOf({ site, target, key, slot, by }: ParentLink, parent: unknown): unknown {
  if (parent === null) {
    if (slot.field.nullable) return null;
    if (slot.field.optional) return undefined;
    refuse(
      site,
      `cannot be null, since ${by} is required; give it a parent, or make ${by} nullable`,
    );
  }
  if (!isRecord(parent) || isOfOtherModel(target, parent)) {
    return refuse(site, `must be a ${target.name} or null; to give only an id, set ${by}`, parent);
  }
  const text = `has no ${key} yet; store the ${target.name} first, with its own repository, or set ${by}`;
  return parent[key] ?? refuse(site, text);
}

/** The relation properties of one entity class. */
export class Links {
  readonly properties: readonly string[];
  private readonly parents: ParentLink[] = [];
  private readonly children: Link[] = [];
  private readonly id: string;

  constructor(
    private readonly shape: Shape,
    relations: readonly RelationModel[],
  ) {
    const fresh = new shape.target!() as Properties;
    this.id = shape.slots.find(({ field }) => field.role === 'id')!.property;
    this.properties = relations.map(({ property }) => property);
    for (const relation of relations) {
      const { property, target, by } = relation;
      const defaulted = fresh[property] !== undefined;
      const link = { ...relation, site: inside(shape.site, property), defaulted };
      if (relation.many) {
        this.children.push(link);
        continue;
      }
      const [key] = [...readMembers(target, '', [])].find(([, { role }]) => role === 'id')!;
      this.parents.push({ ...link, key, slot: shape.slot(by)!, defaultId: fresh[by] });
    }
  }

  /** Removes a default `null` from an instance that has a parent, so that assigning one shows. */
  clearDefaults<T extends object>(entity: T, row: Row): T {
    for (const { defaulted, property, slot } of this.parents) {
      if (defaulted && row[slot.position] !== null) Reflect.set(entity, property, undefined);
    }
    return entity;
  }

  /** What an entity's relations hold now. */
  read(entity: object): Related {
    const values = this.properties.map((property): [string, unknown] => {
      const value = (entity as Properties)[property];
      return [property, Array.isArray(value) ? value.slice() : value];
    });
    return new Map(values);
  }

  /** Makes these relations count as unchanged. Returns what takes that back. */
  remember(entity: object, related = this.read(entity)): () => void {
    const previous = remembered.get(entity);
    remembered.set(entity, related);
    return () => (previous ? remembered.set(entity, previous) : remembered.delete(entity));
  }

  /** As `remember`, for what a load has filled in, which stays unchanged in a spread too. */
  rememberLoaded(entity: object): void {
    const related = this.read(entity);
    this.remember(entity, related);
    for (const [property, copy] of related) {
      const value = (entity as Properties)[property];
      if (Array.isArray(value)) includedArrays.set(value, copy as unknown[]);
      else if (isRecord(value)) {
        const owners = includedIn.get(value) ?? new Set();
        includedIn.set(value, owners.add((entity as Properties)[this.id]));
      }
    }
  }

  /** Checks the relations in some input. `loaded` is the row of an entity that was loaded. */
  resolve(data: unknown, loaded: Row | undefined, isPatch = false): ParentIds | undefined {
    if (!isRecord(data)) return undefined;
    for (const link of this.children) this.checkChildren(link, data, !!loaded, isPatch);
    let ids: Map<Slot, unknown> | undefined;
    for (const link of this.parents) {
      const parent = data[link.property];
      if (parent === undefined || parent === remembered.get(data)?.get(link.property)) continue;
      const given = data[link.by];
      const isNew = !loaded && classOf(data) === this.shape.target;
      const initial = loaded ? loaded[link.slot.position] : isNew ? link.defaultId : undefined;
      // The class's own default of null is no change.
      if (parent === null && link.defaulted && (isNew || initial === null)) continue;
      const idChanged = given !== initial && (given !== undefined || !!loaded);
      // In a spread of a loaded entity, what `include` gave is no change, and that may be null.
      if (idChanged && !loaded) {
        if (parent === null || includedIn.get(parent)?.has(data[this.id])) continue;
      }
      const id = idOf(link, parent);
      if (!idChanged) (ids ??= new Map()).set(link.slot, id);
      else if ((id ?? null) !== (given ?? null)) disagreement(link);
    }
    return ids;
  }

  /** Refuses plain data that has a null parent beside the id that is stored: `include` gave no such null. */
  checkNulls(data: object, stored: Row): void {
    for (const link of this.parents) {
      const { property, by, slot, onDelete } = link;
      const id = stored[slot.position] ?? null;
      if (onDelete === 'ignore' || id === null || classOf(data) === this.shape.target) continue;
      if ((data as Properties)[property] === null && (data as Properties)[by] === id) {
        disagreement(link);
      }
    }
  }

  /** The relations that a save has outdated, by changing their id field from `before` to `after`. */
  outdated(related: Related, before: Row | undefined, after: Row): string[] {
    return this.parents.flatMap(({ property, key, slot: { position } }) => {
      const parent = related.get(property) as Properties | null | undefined;
      if (parent === undefined || (before && before[position] === after[position])) return [];
      return (parent?.[key] ?? null) === (after[position] ?? null) ? [] : property;
    });
  }

  private checkChildren(link: Link, data: Properties, isLoaded: boolean, isPatch: boolean): void {
    const { property, site, target, by, defaulted } = link;
    const value = data[property];
    if (value === undefined) return;
    const known =
      (remembered.get(data)?.get(property) as unknown[] | null | undefined) ??
      (isLoaded ? undefined : includedArrays.get(value as object));
    const isEmpty = value === null || sameElements(value, []);
    // On a stored record, an empty array would mean that its children are to go.
    const harmless = isEmpty && (defaulted || value === null || !(isLoaded || isPatch));
    if (known ? sameElements(value ?? [], known) : harmless) return;
    refuse(
      site,
      `is a @OneToMany, which no write stores; leave it out, and insert, update or delete each child with the repository of ${target.name}, setting its ${by}`,
    );
  }
}
