/** Keeps an entity's event streams short, without dropping what a consumer group still needs. */
import { MAX_ELEMENTS } from '../../common/policy';
import type { Context } from '../../engine/context';
import { Script } from '../../redis/script';
import type { EventsSchema } from '../../schema/types';
import type { Partition } from '../partition';

const DEFAULT_BACKLOG = 500_000;
/** The most entries that one command removes. */
export const TRIM_STEP = MAX_ELEMENTS;
/** A process trims a stream that has groups once in this many of its writes. */
const WRITES_PER_TRIM = 256;

/** The longest that a stream with consumer groups gets. */
export function backlogLimit({ max, backlog = DEFAULT_BACKLOG }: EventsSchema): number {
  return Math.max(max, backlog);
}

/** How many events a trim leaves in any case. */
export function keptEvents(events: EventsSchema | false | undefined): number {
  return events ? events.max : MAX_ELEMENTS;
}

/**
 * Lua that defines `counter(key, length)` for a stream that is not empty. It returns a function that
 * counts the entries after an id. Ids are consecutive within a series, and all come after an id of
 * another series.
 */
export const COUNTER_FUNCTION = `
local function counter(key, length)
  local last = redis.call('XREVRANGE', key, '+', '-', 'COUNT', 1)[1][1]
  local series, newest = last:match('(%d+)-(%d+)')
  return function(id)
    local its, number = id:match('(%d+)-(%d+)')
    return its == series and math.min(newest - number, length) or length
  end
end`;

/**
 * Lua that defines `trim(key, keep)`. It removes a step of the oldest entries that every group has
 * acknowledged, leaves at least `keep`, and returns 1 if another step would remove more.
 */
export const TRIM_FUNCTION = `${COUNTER_FUNCTION}

local function trim(key, keep)
  local call = redis.call
  local length = call('XLEN', key)
  if length <= keep then return 0 end
  local countAfter = counter(key, length)
  for _, info in ipairs(call('XINFO', 'GROUPS', key)) do
    local name, pending, last = info[2], info[6], info[8]
    keep = math.max(keep, countAfter(last))
    if pending > 0 then
      keep = math.max(keep, countAfter(call('XPENDING', key, name, '-', '+', 1)[1][1]) + 1)
    end
  end
  if keep < length then call('XTRIM', key, 'MAXLEN', math.max(keep, length - ${TRIM_STEP})) end
  return keep < length - ${TRIM_STEP} and 1 or 0
end`;

const trimScript = new Script(`
-- Trims a stream by one step.
--
-- KEYS[1]  the stream
-- ARGV[1]  how many entries to keep in any case
--
-- Replies  1 if another step would remove more, or else 0
${TRIM_FUNCTION}

return trim(KEYS[1], tonumber(ARGV[1]))
`);

/** Trims a stream towards `max`, as far as its groups allow. It stops when the store closes. */
export async function trimAcknowledged(
  { connection, inFlight }: Context,
  key: string,
  max: number,
) {
  const step = () => connection.evaluate(trimScript, ['', '1', key, String(max)], false);
  try {
    while (await inFlight.run(step));
  } catch {
    // No caller depends on it, and the next trim does the same work.
  }
}

const writesUntilTrim = new WeakMap<Partition, number>();

/** Whether a write should trim too, which shortens a stream whose groups have been destroyed. */
export function isTrimDue(partition: Partition): boolean {
  // The random start gives short-lived processes their share.
  const left = writesUntilTrim.get(partition) ?? Math.floor(Math.random() * WRITES_PER_TRIM);
  writesUntilTrim.set(partition, (left || WRITES_PER_TRIM) - 1);
  return left === 0;
}

/** Shortens a stream that is far over a lowered limit, which one XADD would do in one long step. */
export async function trimInSteps(partition: Partition, length: number, limit: number) {
  for (let left = length - TRIM_STEP; left > limit; left -= TRIM_STEP) {
    const key = partition.keys.events;
    await partition.commit((plan) => {
      plan.markFreeing().run({ name: 'XTRIM', key, args: ['MAXLEN', String(left)] });
    });
  }
}
