/** Reads an entity's events from a position. */
import { ValidationError } from '../../common/errors';
import { ANY, checkOptions, type Rules } from '../../common/options';
import type { Table } from '../../records/table';
import { gapBetween, idBefore, toEvent, type StreamEntry } from './entries';
import { ABORT_SIGNAL, Subscription } from './subscription';
import type { ChangeEvent, EventFeed, EventsOptions } from './types';

/** The most entries that one read of a stream gives. */
const PAGE_SIZE = 64;
/** A position is one stream id for each partition, joined by this. */
const SEPARATOR = '.';

const RULES: Rules<EventsOptions> = { from: ANY, signal: ABORT_SIGNAL };

function parsePosition({ table, keys }: Subscription, position: unknown): string[] {
  const ids = typeof position === 'string' ? position.split(SEPARATOR, keys.length + 1) : [];
  if (ids.length === keys.length && ids.every((id) => /^\d{1,15}-\d{1,15}$/.test(id))) return ids;
  const entity = table.declared.name;
  throw new ValidationError(
    `from must be 'now', 'start' or the position of an event of ${entity} with its present partitions.`,
    { entity, value: position },
  );
}

/** Yields events, and keeps in `seen` the last id that it has yielded from each stream. */
async function* follow<T>(
  subscription: Subscription,
  seen: string[],
): AsyncGenerator<ChangeEvent<T>> {
  const { table, keys, context } = subscription;
  const next = (key: string, at: number) =>
    context.connection.call('xrange', [
      key,
      `(${seen[at]}`,
      '+',
      'COUNT',
      String(PAGE_SIZE),
    ]) as Promise<StreamEntry[]>;
  while (!subscription.ended) {
    const found = (await subscription.read(() => Promise.all(keys.map(next)))) ?? [];
    for (const [at, entries] of found.entries()) {
      for (const entry of entries) {
        const gap = gapBetween(seen[at], entry[0]);
        if (gap && !subscription.ended) {
          seen[at] = idBefore(entry[0]);
          yield { ...gap, position: seen.join(SEPARATOR) };
        }
        if (subscription.ended) return;
        seen[at] = entry[0];
        yield { ...toEvent<T>(table.layout, entry), position: seen.join(SEPARATOR) };
      }
    }
    if (found.every((entries) => entries.length < PAGE_SIZE)) await subscription.wait(seen);
  }
}

/** Fixes a feed's starting point. Each loop over the feed resumes where the last one ended. */
export async function openFeed<T>(table: Table, options: unknown): Promise<EventFeed<T>> {
  const entity = table.declared.name;
  const owner = { label: `events on ${entity}`, entity };
  const { from = 'now', signal } = checkOptions<EventsOptions>(options, RULES, owner);
  const first = await Subscription.open(table, signal);
  const seen =
    from === 'now' || from === 'start' ? await first.startIds(from) : parsePosition(first, from);
  return {
    get position() {
      return seen.join(SEPARATOR);
    },
    [Symbol.asyncIterator]() {
      const subscription = new Subscription(table, signal);
      return subscription.run(follow<T>(subscription, seen));
    },
  };
}
