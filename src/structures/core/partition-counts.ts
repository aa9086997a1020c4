import { SchemaError } from '../../common/errors';
import { Plan } from '../../engine/commit/plan';
import type { Context } from '../../engine/context';
import type { KeyPlacement } from '../../engine/keys/entity-keys';
import {
  partitionCountField,
  partitionCountsKey,
  type StructurePlacement,
} from '../../engine/keys/structure-keys';
import {
  parseStructureKey,
  placeKey,
  structurePattern,
  type ParsedStructureKey,
} from '../../engine/keys/structure-parse';
import { Catalog } from '../../records/catalog/catalog';
import { scanKeys, scanPages } from '../../redis/scan';
import { PartitionCheck } from './partition-check';

/** A structure, as far as its number of partitions is concerned. */
interface Partitioned {
  readonly label: string;
  readonly placement: StructurePlacement;
  readonly scoped: boolean;
  /** It is not a cache, so its data must not be left behind. */
  readonly durable: boolean;
}

/** A structure's first use searches a database of up to this many keys for data in other partitions. */
const MAX_SEARCHED_KEYS = 100_000;

/** Whether an entity has the hashtags of a group. One with no group has those of its name. */
export function isInGroup(entity: KeyPlacement, group: string): boolean {
  return (entity.group ?? entity.name) === group;
}

/** The first key of a structure that passes a test. A lock's fences do not count: the clock restores them. */
async function findKey(
  { connection, keyspace }: Context,
  test: (key: ParsedStructureKey) => boolean,
): Promise<ParsedStructureKey | undefined> {
  for await (const keys of scanKeys(connection, structurePattern(keyspace, 'all'))) {
    for (const key of keys) {
      const parsed = parseStructureKey(keyspace, key);
      if (parsed && (parsed.kind !== 'lock' || parsed.idKey) && test(parsed)) return parsed;
    }
  }
  return undefined;
}

/** Refuses to change a group's partitions while that would leave the data of tenants' structures behind. */
export async function assertStructuresStay(context: Context, from: KeyPlacement, to: KeyPlacement) {
  const group = from.group ?? from.name;
  if (!isInGroup(to, group) || from.partitions === to.partitions) return;
  const found = await findKey(
    context,
    (key) =>
      key.group === group &&
      key.tenant !== undefined &&
      key.kind !== 'cache' &&
      placeKey(context.keyspace, key, to.partitions) !== key.key,
  );
  if (!found) return;
  throw new SchemaError(
    `Tenants have data in ${found.kind} ${found.name}, which has the ${from.partitions} partitions of the group ${group} and which migrate cannot move; keep that number, or first delete the keys of the group's structures.`,
  );
}

function otherCount({ label, placement }: Partitioned, stored: string): SchemaError {
  return new SchemaError(
    `The data of ${label} is stored in ${stored} partitions, and would not be found in ${placement.partitions}; give it \`partitions: ${stored}\`, or another name.`,
  );
}

/** The stored numbers of partitions, which keep a changed option from hiding a structure's data. */
export class PartitionCounts {
  /** The numbers that were stored when the store opened, or by it, so that a structure with no partitions needs no read of its own. */
  private readonly known = new Map<string, string>();
  /** A stored entity of each group that has been looked up. */
  private readonly members = new Map<string, string>();

  constructor(private readonly context: Context) {}

  async load(): Promise<void> {
    const { connection, keyspace } = this.context;
    const hash = partitionCountsKey(keyspace).key;
    for await (const page of scanPages(connection, { match: '*', hash })) {
      for (let at = 0; at < page.length; at += 2) this.known.set(page[at], page[at + 1]);
    }
  }

  /** The check that a structure's calls must wait for, if any. It throws if the answer is known already. */
  checkFor(structure: Partitioned): PartitionCheck | undefined {
    const { placement, scoped, durable } = structure;
    if (scoped || placement.partitions > 1) {
      const needed = durable || (scoped && placement.group !== undefined);
      return needed ? new PartitionCheck(() => this.verify(structure)) : undefined;
    }
    const stored = this.known.get(partitionCountField(placement, false));
    if (stored !== undefined) throw otherCount(structure, stored);
    return undefined;
  }

  /** The number of partitions that is stored for a key's structure, or for its tenant's group. */
  async storedFor(key: ParsedStructureKey): Promise<number | undefined> {
    const { connection, keyspace } = this.context;
    const scoped = key.tenant !== undefined;
    const ofGroup = scoped && key.group !== undefined ? await this.ofGroup(key.group) : undefined;
    if (ofGroup !== undefined) return ofGroup;
    const args = [partitionCountsKey(keyspace).key, partitionCountField(key, scoped)];
    return Number(await connection.call('hget', args)) || undefined;
  }

  private async verify(structure: Partitioned): Promise<void> {
    const { label, placement, scoped, durable } = structure;
    const { group, partitions } = placement;
    const ofGroup = scoped && group !== undefined ? await this.ofGroup(group) : undefined;
    if (ofGroup !== undefined && ofGroup !== partitions) {
      throw new SchemaError(
        `The group ${group} is stored in ${ofGroup} partitions, and this process puts a tenant's ${label} in ${partitions}; give \`partitions: ${ofGroup}\`, or finish the migration that changes it.`,
      );
    }
    if (durable) await this.record(structure, ofGroup !== undefined);
  }

  /** Stores a structure's number. Only a group's entities may change it, and only if no data is lost. */
  private async record(structure: Partitioned, followsEntities: boolean): Promise<void> {
    const { connection, committer, keyspace } = this.context;
    const { hashtag, key } = partitionCountsKey(keyspace);
    const field = partitionCountField(structure.placement, structure.scoped);
    const count = String(structure.placement.partitions);
    const stored = (await connection.call('hget', [key, field])) as string | null;
    if (stored === count) return;
    if (stored !== null && !followsEntities) throw otherCount(structure, stored);
    if (stored !== null || (await this.isSmall())) await this.assertNoneMisplaced(structure);
    const plan = new Plan(hashtag)
      .run({ name: stored === null ? 'HSETNX' : 'HSET', key, args: [field, count] })
      .run({ name: 'HGET', key, args: [field], reply: true });
    const winner = String((await committer.commit(plan)).replies[0]);
    if (winner !== count) throw otherCount(structure, winner);
    this.known.set(field, count);
  }

  private async assertNoneMisplaced({ label, placement, scoped }: Partitioned): Promise<void> {
    const { kind, name, group, partitions } = placement;
    const found = await findKey(
      this.context,
      (key) =>
        key.kind === kind &&
        key.name === name &&
        key.group === group &&
        (key.tenant !== undefined) === scoped &&
        placeKey(this.context.keyspace, key, partitions) !== key.key,
    );
    if (!found) return;
    throw new SchemaError(
      `Some data of ${label} was stored with another number of partitions, and would not be found in ${partitions}; go back to that number, or give it another name.`,
    );
  }

  private async isSmall(): Promise<boolean> {
    const primaries = this.context.connection.primaries();
    const sizes = await Promise.all(primaries.map((primary) => primary.call('dbsize', [])));
    return sizes.reduce((sum: number, size) => sum + Number(size), 0) <= MAX_SEARCHED_KEYS;
  }

  /** The number of partitions of a group's stored entities, if it has any. */
  private async ofGroup(group: string): Promise<number | undefined> {
    const catalog = new Catalog(this.context);
    const read = async (name: string) => {
      const schema = (await catalog.read(name))?.schema;
      return schema && isInGroup(schema, group) ? schema : undefined;
    };
    const last = this.members.get(group);
    const member =
      (last === undefined ? undefined : await read(last)) ??
      (await Promise.all((await catalog.names()).map(read))).find(Boolean);
    if (member) this.members.set(group, member.name);
    return member?.partitions;
  }
}
