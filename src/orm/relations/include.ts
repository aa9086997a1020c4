/** Reads the records that `include` asks for, for all the entities of a result at once. */
import { mapBounded } from '../../common/concurrency';
import { ValidationError } from '../../common/errors';
import { BOOLEAN, checkArgument } from '../../common/options';
import type { Found } from '../../query/finder';
import { Prefetch } from '../../records/prefetch';
import type { Stored } from '../../schema/codec/types';
import type { Session } from '../session/session';
import type { Reference } from './reference';
import type { Includable } from './relations';

/** Records in one request. Many requests travel together. */
const CHUNK = 128;
const NO_LIMIT = 2 ** 31;

/** A call's options without `include`, and the relations that it named. */
export interface Split {
  readonly rest: unknown;
  readonly include?: readonly Includable[];
  /** Those of them that lead to a parent with no cache, which may come with its child. */
  readonly parents?: readonly Reference[] | undefined;
}

/** Takes `include` and `fresh` out of a call's options, and adds the relations' fields to `select`. */
export function splitInclude(session: Session, options: unknown): Split {
  if (typeof options !== 'object' || !options) return { rest: options };
  if (!('include' in options || 'fresh' in options)) return { rest: options };
  const { include: names = [], fresh, ...rest } = options as Record<string, unknown>;
  const known = session.runtime.includable;
  const entity = session.table.declared.name;
  if (fresh !== undefined) checkArgument(entity, 'option fresh', fresh, BOOLEAN);
  if (!Array.isArray(names) || !Array.from(names).every((name) => known.has(name as string))) {
    const fix = [...known.keys()].join(', ') || 'it has none, so add @ManyToOne or @OneToMany';
    const message = `include on ${entity} takes an array of its relations: ${fix}.`;
    throw new ValidationError(message, { entity, value: names });
  }
  const include = [...new Set(names as string[])].map((name) => known.get(name)!);
  const parents = include.filter(({ many }) => !many).map(({ reference }) => reference);
  if (Array.isArray(rest.select)) {
    const keys = parents.map(({ field }) => field.property);
    rest.select = [...(rest.select as unknown[]), ...keys];
  }
  const uncached = parents.filter(({ parent }) => !parent.model?.cache);
  // A transaction reads parents itself, to see its own writes and to check them when it commits.
  return {
    rest,
    include,
    parents: uncached.length > 0 && !session.inTransaction ? uncached : undefined,
  };
}

/** Some parents, of which those that came with their children are not read again. */
export function loadParents(
  peer: Session,
  ids: readonly string[],
  prefetch: Prefetch | undefined,
): Promise<Found> {
  if (!prefetch) return peer.load(ids);
  return peer.table.attempt(async (layout) => {
    const source = layout === prefetch.layout ? prefetch : layout.records;
    return { layout, records: await source.load(ids), select: undefined };
  });
}

/** The children of some parents. Those of one parent are in the order of their ids. */
export function loadChildren(
  reference: Reference,
  parentIds: readonly string[],
  tenant: string | undefined,
): Promise<Found> {
  return reference.child.attempt(async (layout) => {
    if (parentIds.length === 0) return { layout, records: [], select: undefined };
    const prefetch = new Prefetch(layout, tenant);
    const lists = await mapBounded(parentIds, async (id) => {
      const { partitions, index, range } = await reference.locateChildren(layout, id, tenant);
      const parts = await Promise.all(
        partitions.map((partition) =>
          partition
            .tree(index)
            .read([range], false, NO_LIMIT, prefetch.ofMembers(partition, NO_LIMIT)),
        ),
      );
      return parts.length === 1 ? parts[0] : parts.flat().sort();
    });
    const ids = lists.flat().map((member) => layout.idOfMember(member));
    const owners = lists.flatMap((members, at) => members.map(() => parentIds[at]));
    const chunks = Array.from({ length: Math.ceil(ids.length / CHUNK) }, (_, at) =>
      ids.slice(at * CHUNK, (at + 1) * CHUNK),
    );
    const loaded = (await mapBounded(chunks, async (chunk) => prefetch.load(chunk))).flat();
    // A child may have gone, or moved to another parent, since the index was read.
    const stays = (stored: Stored | null, at: number) =>
      reference.parentOf(stored?.row) === owners[at];
    return { layout, records: loaded.filter(stays), select: undefined };
  });
}
