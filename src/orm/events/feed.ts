/** Reads an entity's events from a position. */
import { ANY, checkOptions, type Rules } from '../../common/options';
import { reportReset } from '../../common/tracing';
import type { Table } from '../../records/table';
import { countBetween, gapBetween, sizeOf, toEvent, type StreamEntry } from './entries';
import { oldestKept, type Generation } from './generations';
import { endOf, isLost, markOf, markBefore, readRange, START, startOf, type Mark } from './marks';
import { Position } from './position';
import { ABORT_SIGNAL, Subscription } from './subscription';
import { rewind } from './trail';
import type { ChangeEvent, EventFeed, EventsOptions } from './types';

const RULES: Rules<EventsOptions> = { from: ANY, signal: ABORT_SIGNAL };

const MIN_PAGE = 64;
const MAX_PAGE = 1024;
const MAX_PAGE_BYTES = 1 << 20;

interface Page {
  readonly entries: readonly StreamEntry[];
  /** Whether the stream had no more. */
  readonly isLast: boolean;
}

/** Pages grow while a feed is behind, so that it keeps up with a bulk write. */
function nextPageSize({ entries }: Page): number {
  const bytes = entries.reduce((sum, entry) => sum + sizeOf(entry), 1);
  const byBytes = Math.floor((entries.length * MAX_PAGE_BYTES) / bytes);
  return Math.max(MIN_PAGE, Math.min(entries.length * 4, byBytes, MAX_PAGE));
}

/** The entries after a partition's mark, or `'lost'` if Redis no longer has the mark's own. */
async function readPage(
  { context, generations }: Subscription,
  position: Position,
  partition: number,
  size: number,
): Promise<Page | 'lost'> {
  const { key, end } = generations[position.generation][partition];
  const mark = position.mark(partition);
  const found = await readRange(context.connection, key, mark.id, end, size);
  // A former stream that has been dropped or trimmed is no loss; `finishGeneration` counts its gap.
  if ((found[0] || !end) && isLost(mark, found[0])) return 'lost';
  const entries = found[0]?.[0] === mark.id ? found.slice(1) : found;
  return { entries, isLast: found.length < size };
}

/** Moves to the start of the next generation. Gives how many events of this one were gone. */
function finishGeneration(generations: readonly Generation[], position: Position): number {
  const { generation } = position;
  const marks = new Map<string, Mark>();
  for (const { key, end } of generations.slice(0, generation).flat()) marks.set(key, { id: end! });
  let missed = 0;
  for (const [partition, { key, end }] of generations[generation].entries()) {
    const mark = position.mark(partition);
    const gone = countBetween(mark.id, end!);
    marks.set(key, gone > 0 ? { id: end! } : mark);
    missed += gone;
  }
  position.enter(
    generation + 1,
    generations[generation + 1].map(({ key }) => marks.get(key) ?? START),
  );
  return missed;
}

/** Yields events, and keeps `position` after the last that it has yielded. */
async function* follow<T>(
  subscription: Subscription,
  position: Position,
): AsyncGenerator<ChangeEvent<T>> {
  const { table, generations, context } = subscription;
  const gapOf = (missed: number) => ({ kind: 'gap', missed, position: String(position) }) as const;
  const sizes: number[] = [];
  while (!subscription.ended) {
    const segments = generations[position.generation];
    const pages = await subscription.read(() =>
      Promise.all(
        segments.map((_, partition) =>
          readPage(subscription, position, partition, sizes[partition] ?? MIN_PAGE),
        ),
      ),
    );
    if (!pages) return;
    for (const [partition, page] of pages.entries()) {
      if (page === 'lost') {
        const mark = await subscription.read(() =>
          rewind(context.connection, segments[partition].key, position.trail(partition)),
        );
        if (!mark) return;
        reportReset('events', table.declared.name);
        position.moveBack(partition, mark);
        yield gapOf(0);
        continue;
      }
      sizes[partition] = nextPageSize(page);
      for (const entry of page.entries) {
        const gap = gapBetween(position.mark(partition).id, entry[0]);
        if (gap && !subscription.ended) {
          position.move(partition, markBefore(entry));
          yield gapOf(gap.missed);
        }
        if (subscription.ended) return;
        position.move(partition, markOf(entry));
        yield { ...toEvent<T>(table.layout, entry), position: String(position) };
      }
    }
    if (subscription.ended || pages.some((page) => page === 'lost' || !page.isLast)) continue;
    if (position.generation === generations.length - 1) {
      await subscription.wait(segments.map((_, partition) => position.mark(partition).id));
    } else {
      const missed = finishGeneration(generations, position);
      if (missed > 0) yield gapOf(missed);
    }
  }
}

async function startingPosition({ table, generations, context }: Subscription, from: unknown) {
  if (from !== 'now' && from !== 'start') {
    return Position.parse(table.declared.name, from, generations);
  }
  const [generation, find] =
    from === 'now' ? [generations.length - 1, endOf] : [oldestKept(table.layout), startOf];
  const marks = generations[generation].map(({ key }) => find(context.connection, key));
  return new Position(generation, await Promise.all(marks));
}

/** Fixes a feed's starting point. Each loop over the feed resumes where the last one ended. */
export async function openFeed<T>(table: Table, options: unknown): Promise<EventFeed<T>> {
  const entity = table.declared.name;
  const owner = { label: `events on ${entity}`, entity };
  const { from = 'now', signal } = checkOptions<EventsOptions>(options, RULES, owner);
  const first = await Subscription.open(table, signal);
  const position = await startingPosition(first, from);
  return {
    get position() {
      return String(position);
    },
    [Symbol.asyncIterator]() {
      const subscription = new Subscription(table, signal, first.generations);
      return subscription.run(follow<T>(subscription, position));
    },
  };
}
