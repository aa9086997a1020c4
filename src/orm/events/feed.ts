/** Reads an entity's events from a position. */
import { ANY, checkOptions, type Rules } from '../../common/options';
import { reportReset } from '../../common/tracing';
import type { Table } from '../../records/table';
import { countBetween, gapBetween, idBefore, toEvent, type StreamEntry } from './entries';
import { oldestKept, type Generation } from './generations';
import {
  endOf,
  isLost,
  markOf,
  PAGE_SIZE,
  readRange,
  rewind,
  START,
  startOf,
  type Mark,
} from './marks';
import { Position } from './position';
import { ABORT_SIGNAL, Subscription } from './subscription';
import type { ChangeEvent, EventFeed, EventsOptions } from './types';

const RULES: Rules<EventsOptions> = { from: ANY, signal: ABORT_SIGNAL };

interface Page {
  readonly entries: readonly StreamEntry[];
  /** Whether the stream had no more. */
  readonly isLast: boolean;
}

/** The entries after a partition's mark, or `'lost'` if Redis no longer has the mark's own. */
async function readPage(
  { context, generations }: Subscription,
  position: Position,
  at: number,
): Promise<Page | 'lost'> {
  const { key, end } = generations[position.generation][at];
  const mark = position.mark(at);
  const found = await readRange(context.connection, key, mark.id, end);
  // A former stream that has been dropped or trimmed is no loss; `finishGeneration` counts its gap.
  if ((found[0] || !end) && isLost(mark, found[0])) return 'lost';
  const entries = found[0]?.[0] === mark.id ? found.slice(1) : found;
  return { entries, isLast: found.length < PAGE_SIZE };
}

/** Moves to the start of the next generation. Gives how many events of this one were gone. */
function finishGeneration(generations: readonly Generation[], position: Position): number {
  const { generation } = position;
  const marks = new Map<string, Mark>();
  for (const { key, end } of generations.slice(0, generation).flat()) marks.set(key, { id: end! });
  let missed = 0;
  for (const [at, { key, end }] of generations[generation].entries()) {
    const mark = position.mark(at);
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
  while (!subscription.ended) {
    const segments = generations[position.generation];
    const pages = await subscription.read(() =>
      Promise.all(segments.map((_, at) => readPage(subscription, position, at))),
    );
    if (!pages) return;
    for (const [at, page] of pages.entries()) {
      if (page === 'lost') {
        const mark = await subscription.read(() =>
          rewind(context.connection, segments[at].key, position.mark(at)),
        );
        if (!mark) return;
        reportReset('events', table.declared.name);
        position.move(at, mark);
        yield gapOf(0);
        continue;
      }
      for (const entry of page.entries) {
        const gap = gapBetween(position.mark(at).id, entry[0]);
        if (gap && !subscription.ended) {
          position.move(at, { id: idBefore(entry[0]) });
          yield gapOf(gap.missed);
        }
        if (subscription.ended) return;
        position.move(at, markOf(entry));
        yield { ...toEvent<T>(table.layout, entry), position: String(position) };
      }
    }
    if (subscription.ended || pages.some((page) => page === 'lost' || !page.isLast)) continue;
    if (position.generation === generations.length - 1) {
      await subscription.wait(segments.map((_, at) => position.mark(at).id));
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
