/** One consumer's view of its group in one stream. */
import { SchemaError } from '../../common/errors';
import { reportReset } from '../../common/tracing';
import type { Table } from '../../records/table';
import { backlogLimit, keptEvents, trimAcknowledged } from '../../records/write/trim-events';
import type { Connection } from '../../redis/connection';
import { Acks } from './acks';
import { droppedBetween, gapOf, ORIGIN, type StreamEntry } from './entries';
import type { Segment } from './generations';
import { acknowledge, giveBack, nextDelivery, type Membership } from './group-script';
import { assertNotDeleted, createGroup } from './manage-groups';
import { endOf, isLost, isLostIn, markOf, START, startOf, type Mark } from './marks';
import { noEventsError } from './subscription';
import { rewind } from './trail';
import type { Gap } from './types';

interface Delivered {
  readonly gaps: Gap[];
  readonly entries: StreamEntry[];
}

const LOST: Gap = { kind: 'gap', missed: 0 };

/** Stores that the entity has a group, from when on every writer keeps a backlog. */
export async function enableBacklog(table: Table): Promise<void> {
  const isMissing = ({ entry, schema } = table.layout) => {
    // The class comes first: a process of release 0.1.0 removes `backlog` from the stored schema.
    const events = schema.events && (table.declared.events || schema.events);
    return !entry.hasGroups && events && backlogLimit(events) > events.max;
  };
  if (!isMissing()) return;
  await table.attempt(async (layout) => {
    if (isMissing(layout)) await table.amend(layout, { hasGroups: true });
  });
}

export class GroupStream {
  readonly acks: Acks;
  /** The newest id that the group is known to have been given. */
  newest = ORIGIN;
  /** Whether another read may give entries at once. */
  hasMore = false;
  /** It is a former stream, in which the group has nothing left to acknowledge. */
  finished = false;
  private readonly connection: Connection;
  private mark: Mark = START;
  /** The end of the stream when this consumer joined. */
  private joinedAt: Mark = START;
  private cursor = '-';

  constructor(
    readonly table: Table,
    readonly segment: Segment,
    private readonly membership: Membership,
    private readonly from: 'now' | 'start',
  ) {
    this.connection = table.context.connection;
    this.acks = new Acks(table.context, async (entries) => {
      const keep = keptEvents(table.layout.schema.events);
      const hasMoreToTrim = await acknowledge(
        this.connection,
        segment.key,
        membership,
        entries,
        keep,
      );
      if (hasMoreToTrim) void trimAcknowledged(table.context, segment.key, keep);
    });
  }

  /** Makes the group if it is new. */
  async join(): Promise<void> {
    const { connection, segment, from } = this;
    if (segment.end && from === 'now') return;
    const [end, start] = await Promise.all([
      endOf(connection, segment.key),
      from === 'start' && startOf(connection, segment.key, segment.after),
    ]);
    this.mark = this.joinedAt = end;
    await createGroup(this.table, segment.key, this.membership.group, (start || end).id);
  }

  /** Up to `count` entries, and the gaps that come before them. */
  async next(count: number): Promise<Delivered> {
    const { connection, membership, segment, cursor, mark } = this;
    const reply = await nextDelivery(connection, membership, { ...segment, cursor, mark }, count);
    this.hasMore = false;
    if (!reply) {
      this.finished = segment.end !== undefined;
      return { gaps: !this.finished && (await this.rejoin()) ? [LOST] : [], entries: [] };
    }
    const { last, pending, dropped, atMark, overdue, fresh, passed } = reply;
    const entries = overdue ?? fresh ?? [];
    const gaps: Gap[] = [];
    if (isLost(mark, atMark)) {
      reportReset('events', this.table.declared.name);
      gaps.push(LOST);
      this.mark = START;
    }
    if (dropped > 0) gaps.push({ kind: 'gap', missed: dropped });
    const trimmed = passed ? droppedBetween(last, passed.first) : 0;
    if (trimmed > 0) gaps.push(gapOf(trimmed, membership.group.tenant));
    if (passed) this.mark = markOf(passed.last);
    this.cursor = reply.cursor;
    this.newest = passed ? this.mark.id : last;
    this.hasMore = passed?.more === true || overdue !== undefined || dropped > 0;
    this.finished = segment.end !== undefined && !this.hasMore && entries.length + pending === 0;
    return { gaps, entries };
  }

  /** If it fails, the entries are delivered again when they are overdue. */
  giveBack(entries: readonly StreamEntry[]): Promise<void> {
    const { connection, segment, membership } = this;
    return giveBack(connection, segment.key, membership, entries).catch(() => undefined);
  }

  /** Makes the group again after Redis has lost it. False if the stream is no longer in use. */
  private async rejoin(): Promise<boolean> {
    const { connection, table, mark } = this;
    const { key } = this.segment;
    try {
      if (await noEventsError(table)) return false;
    } catch (error) {
      if (error instanceof SchemaError) return false; // the subscription throws it, if it lasts
      throw error;
    }
    await assertNotDeleted(table.layout, this.membership.group);
    await enableBacklog(table);
    const lost = await isLostIn(connection, key, mark);
    if (lost) reportReset('events', table.declared.name);
    // What Redis has kept is older than the group, so only a group from 'start' is owed it.
    let start = this.from === 'start' ? START : mark;
    if (lost && this.from === 'now') start = await rewind(connection, key, [this.joinedAt, mark]);
    await createGroup(table, key, this.membership.group, start.id);
    this.mark = this.joinedAt = start;
    return (this.hasMore = true);
  }
}
