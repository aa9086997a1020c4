/** Lists an entity's consumer groups. */
import { parseGroupName, storedGroupName, type GroupName } from '../../engine/keys/event-keys';
import { keyValue } from '../../records/key-text';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import type { Connection } from '../../redis/connection';
import { parseId, tenantOfEntry } from './entries';
import { streamsOf } from './generations';
import { readGroups } from './group-script';
import { endOf, readRange } from './marks';
import type { ConsumerGroup } from './types';

const COUNT_STEP = 256;

/** A group in one stream. */
interface FoundGroup extends GroupName {
  readonly key: string;
  /** The newest id that it has been given. */
  readonly last: string;
  /** For a tenant's group, only the entries that it has been given, until `addUnread` has run. */
  unacknowledged: number;
}

function compareIds(a: string, b: string): number {
  const [[series, number], [otherSeries, otherNumber]] = [parseId(a), parseId(b)];
  return series - otherSeries || number - otherNumber;
}

/** The groups of each stream: a tenant's, or all. */
export async function findGroups(
  layout: Layout,
  tenant: string | undefined,
): Promise<FoundGroup[][]> {
  const inStream = async (key: string) =>
    (await readGroups(layout.context.connection, key))
      .map(({ name, last, pending, behind }) => {
        const group = layout.tenantType ? parseGroupName(name) : { name, tenant: undefined };
        const unacknowledged = group.tenant === undefined ? behind : pending;
        return { ...group, key, last, unacknowledged };
      })
      .filter((group) => tenant === undefined || group.tenant === tenant);
  const found = await Promise.all(streamsOf(layout, tenant).map(inStream));
  await layout.partitions.confirmEpoch();
  return found;
}

/** Adds the entries that the tenants' groups of one stream have not been given, in one pass over it. */
async function addUnread(connection: Connection, all: readonly FoundGroup[]): Promise<void> {
  const groups = all.filter(({ tenant }) => tenant !== undefined);
  if (groups.length === 0) return;
  const { key } = groups[0];
  const end = (await endOf(connection, key)).id;
  let [after] = groups.map(({ last }) => last).sort(compareIds);
  while (compareIds(after, end) < 0) {
    const entries = await readRange(connection, key, `(${after}`, end, COUNT_STEP);
    for (const entry of entries) {
      const tenant = tenantOfEntry(entry);
      for (const group of groups) {
        if (group.tenant === tenant && compareIds(entry[0], group.last) > 0) group.unacknowledged++;
      }
    }
    after = entries.at(-1)?.[0] ?? end;
  }
}

/** A tenant's groups; or those that read every event, and then those of each tenant. */
export function listGroups(table: Table, tenant: string | undefined): Promise<ConsumerGroup[]> {
  return table.attempt(async (layout) => {
    const found = await findGroups(layout, tenant);
    await Promise.all(found.map((groups) => addUnread(table.context.connection, groups)));
    const totals = new Map<string, ConsumerGroup>();
    for (const group of found.flat()) {
      const order = `${group.tenant === undefined ? 0 : 1}${storedGroupName(group)}`;
      totals.set(order, {
        name: group.name,
        ...(group.tenant !== undefined && { scope: keyValue(layout.tenantType!, group.tenant) }),
        unacknowledged: (totals.get(order)?.unacknowledged ?? 0) + group.unacknowledged,
      });
    }
    return [...totals.keys()].sort().map((order) => totals.get(order)!);
  });
}
