/** Turns records into the entities that a caller gets, with `include` and `@AfterLoad` applied. */
import { mapBounded } from '../../common/concurrency';
import { ValidationError } from '../../common/errors';
import type { Found } from '../../query/finder';
import type { Properties } from '../../schema/mapping/types';
import { AfterHookError } from '../hooks/after-hook-error';
import { loadChildren, loadParents, type Groups } from '../relations/include';
import { linksOf, type Inclusion } from '../relations/inclusion';
import { loadLinked } from '../relations/many-to-many';
import { assertInScope } from '../session/call-scope';
import type { Session } from '../session/session';
import type { Written } from '../write/mutation';
import { concealHidden, finishLoading, toEntities, toEntity } from './entities';

/** Each record's parent. Children of one parent share its instance. */
async function parentsOf(
  session: Session,
  { relation: { reference }, select, include }: Inclusion,
  { records, prefetch }: Found,
) {
  const keys = records.map((stored) => reference.parentOf(stored?.row));
  const ids = [...new Set(keys)].filter((id) => id !== undefined);
  if (ids.length === 0) return keys.map(() => null);
  const peer = session.peer(reference.parent);
  const fetched = prefetch?.parentsOf(reference);
  const found = await loadParents(peer, ids, fetched, select, linksOf(include));
  const parents = await present(peer, found, include);
  const byId = new Map<string | undefined, unknown>(ids.map((id, at) => [id, parents[at]]));
  return keys.map((id) => byId.get(id) ?? null);
}

/** Each record's children or, for a `@ManyToMany`, the records that those lead to. */
async function childrenOf(session: Session, inclusion: Inclusion, parents: Found) {
  const { relation, query, select, include } = inclusion;
  const { reference, property, onward } = relation;
  if (session.checksEveryRead) {
    const entity = session.table.declared.name;
    const message = `tx.repository reads only by id, so it cannot include ${entity}.${property}; load that through store.repository.`;
    throw new ValidationError(message, { entity, field: property });
  }
  const keys = parents.records.map((stored) => stored && parents.layout.idOfRow(stored.row));
  const ids = [...new Set(keys)].filter((id) => id !== null);
  const peer = session.direct.peer(reference.child);
  // A shared parent has children in every tenant, so the scope must say whose are meant.
  if (peer.runtime.scoped && !session.runtime.scoped) {
    assertInScope(peer.scope, peer.table.layout, 'include');
  }
  const byParent = new Map<string, unknown[]>();
  const add = async (owner: Session, { found, lists }: Groups) => {
    const entities = await present(owner, found, include);
    for (const [id, list] of lists)
      byParent.set(
        id,
        list.map((at) => entities[at]),
      );
  };
  if (onward) {
    const targets = peer.peer(onward.parent);
    for await (const groups of loadLinked(peer, inclusion, ids)) await add(targets, groups);
  } else {
    const wanted = { query, select, links: linksOf(include) };
    await add(peer, await loadChildren(peer, reference, ids, wanted));
  }
  return keys.map((id) => id && byParent.get(id)!.slice());
}

async function loadWithRelations(session: Session, found: Found, include: readonly Inclusion[]) {
  const entities = toEntities<Properties>(session.table, found);
  await mapBounded(include, async (inclusion) => {
    const { relation } = inclusion;
    const values = await (relation.many ? childrenOf : parentsOf)(session, inclusion, found);
    entities.forEach((entity, at) => entity && (entity[relation.property] = values[at]));
  });
  await session.runtime.lifecycle?.afterLoad(entities);
  const afterLoad = !!session.runtime.lifecycle?.hooks.AfterLoad;
  for (const entity of entities) if (entity) finishLoading(entity, afterLoad);
  return concealHidden(entities, found);
}

/** One instance, or null, for each record that was looked for. */
export function present<T>(
  session: Session,
  found: Found,
  include?: readonly Inclusion[],
): (T | null)[] | Promise<(T | null)[]> {
  if (!include && !session.runtime.lifecycle?.hooks.AfterLoad)
    return concealHidden(toEntities<T>(session.table, found), found);
  return loadWithRelations(session, found, include ?? []) as Promise<(T | null)[]>;
}

/** The instance for the first record, or null. */
export function presentOne<T>(
  session: Session,
  found: Found,
  include?: readonly Inclusion[],
): T | null | Promise<T | null> {
  const entities = present<T>(session, found, include);
  return Array.isArray(entities) ? (entities[0] ?? null) : entities.then(([one]) => one ?? null);
}

/** The instance for the record that a write stored. */
export function presentWritten<T>(session: Session, written: Written): T | Promise<T> {
  const entity = toEntity<T & object>(session.table, written.layout, written.after!);
  const { lifecycle } = session.runtime;
  const { hidden } = written.layout.mapper;
  if (!lifecycle?.hooks.AfterLoad) {
    hidden?.conceal(entity);
    return entity;
  }
  return lifecycle.afterLoad([entity]).then(
    () => {
      finishLoading(entity, true);
      hidden?.conceal(entity);
      return entity;
    },
    (cause: unknown) => {
      throw session.inTransaction ? cause : new AfterHookError(written, 'AfterLoad', cause);
    },
  );
}
