/** Works out what to store after Redis has lost a schema, or a partition has gone back. No I/O. */
import { resolvePath } from '../../schema/paths';
import { definition } from '../../schema/reconcile';
import type { EntitySchema, IndexSchema } from '../../schema/types';
import { declarationsOf, declaredAt, follows, mayFollow, type Revision } from './history';

/** The work on indexes that a reset has left. Any store that meets it does it before it goes on. */
export interface Restoring {
  /** The names of the indexes to build. */
  readonly build: readonly string[];
  /** The indexes to add once the keys of the `dropping` ones, whose names they take, are gone. */
  readonly add?: readonly IndexSchema[];
}

interface Restorable {
  readonly schema: EntitySchema;
  readonly restoring?: Restoring;
}

/** The names of the indexes that a reset has left to build. */
export function indexesToRestore({ schema, restoring }: Restorable): string[] {
  return schema.indexes
    .filter(({ name, state }) => state === 'building' && restoring?.build.includes(name))
    .map(({ name }) => name);
}

/** The names of the indexes that are ready, or would be but for a reset. */
function usableIndexes(entry: Restorable): string[] {
  const ready = entry.schema.indexes.filter(({ state }) => state === 'ready');
  return [...ready.map(({ name }) => name), ...indexesToRestore(entry)];
}

/** Has every ready index built again, for records that were written under another schema. */
export function withRebuiltIndexes(entry: Restorable): Restorable {
  const { schema, restoring } = entry;
  const indexes = schema.indexes.map((index) =>
    index.state === 'ready' ? { ...index, state: 'building' as const } : index,
  );
  return {
    schema: { ...schema, indexes },
    restoring: { ...restoring, build: usableIndexes(entry) },
  };
}

/**
 * Merges the indexes, events and delete rules of a lost entry into the stored one. Where they
 * differ, the side that has seen the other's declaration changed it on purpose, and wins. `base`
 * gives the fields and settings. With `only`, nothing but the declarations in it is restored.
 */
export function mergeLost(
  stored: Revision & Restorable,
  lost: Revision & Restorable,
  base: EntitySchema,
  only?: EntitySchema,
): Restorable {
  const [inStored, inLost] = [declarationsOf(stored.schema), declarationsOf(lost.schema)];
  const allowed = only ? declarationsOf(only) : inLost;
  const sourceOf = (key: string): EntitySchema => {
    const wanted = inLost.get(key);
    if (inStored.get(key) === wanted || allowed.get(key) !== wanted) return stored.schema;
    if ((stored.droppedAt?.[key] ?? 0) > declaredAt(lost, key)) return stored.schema;
    const lostWins = inStored.has(key)
      ? !only && mayFollow(lost, declaredAt(stored, key))
      : !follows(stored, declaredAt(lost, key));
    return lostWins ? lost.schema : stored.schema;
  };
  const merged = <T>(
    list: (schema: EntitySchema) => readonly T[] | undefined,
    key: (one: T) => string,
  ) =>
    [stored.schema, lost.schema].flatMap((schema) =>
      (list(schema) ?? []).filter((one) => sourceOf(key(one)) === schema),
    );
  const hasField = (path: string) => resolvePath(base.fields, path, 'name') !== undefined;

  const wanted = merged(
    ({ indexes }) => indexes,
    ({ name }) => `index:${name}`,
  ).filter(({ state, fields }) => state !== 'dropping' && fields.every(hasField));
  const relations = merged(
    (schema) => schema.relations,
    ({ field }) => `relation:${field}`,
  ).filter(({ field }) => hasField(field));
  const children = merged(
    (schema) => schema.referencedBy,
    (child) => `child:${child}`,
  );
  const { indexes, restoring } = stageIndexes(stored, lost, wanted);
  const schema = {
    ...base,
    indexes,
    events: sourceOf('events').events,
    relations: relations.length > 0 ? relations : undefined,
    referencedBy: children.length > 0 ? children : undefined,
  };
  return { schema, restoring };
}

/** The first step from the stored indexes to the wanted ones, and the work that is then left. */
function stageIndexes(stored: Restorable, lost: Restorable, wanted: readonly IndexSchema[]) {
  const present = stored.schema.indexes;
  const added = wanted
    .filter((index) => !present.includes(index))
    .map((index) => ({ ...index, state: 'building' as const }));
  const isNameTaken = ({ name }: IndexSchema) => present.some((index) => index.name === name);
  const indexes = [
    ...present.map((one) => (wanted.includes(one) ? one : { ...one, state: 'dropping' as const })),
    ...added.filter((index) => !isNameTaken(index)),
  ];
  const usable = usableIndexes(lost);
  const wasUsable = (index: IndexSchema) =>
    usable.includes(index.name) &&
    lost.schema.indexes.some(
      (one) => one.name === index.name && definition(one) === definition(index),
    );
  const build = [
    ...(stored.restoring?.build ?? []),
    ...wanted.filter(wasUsable).map(({ name }) => name),
  ];
  const pending = stored.restoring?.add?.filter(
    (one) => !added.some(({ name }) => name === one.name),
  );
  const add = [...(pending ?? []), ...added.filter(isNameTaken)];
  return { indexes, restoring: { build: [...new Set(build)], add } };
}
