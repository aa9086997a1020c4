/**
 * The scripts of consumer groups. They bypass the committer, so they have no receipts and ignore
 * `policy.replicas`. Delivery is at least once, which makes it safe to repeat or lose one of them.
 */
import { seedId } from '../../records/write/events';
import type { Connection } from '../../redis/connection';
import { Script } from '../../redis/script';
import { ORIGIN, type StreamEntry } from './entries';

export interface Membership {
  readonly group: string;
  readonly consumer: string;
  /** Milliseconds after which an entry that is not acknowledged is delivered again. */
  readonly claimAfter: number;
}

type Delivery = [last: string, lost: number, entry?: StreamEntry, isNew?: number];

const groupScript = new Script(`
-- Gives a consumer its next entry of a stream: one that is overdue, or else a new one.
-- Running it twice loses no entry: one that nobody acknowledges becomes overdue.
--
-- KEYS[1]  the stream
-- ARGV[1]  the group
-- ARGV[2]  the id after which the group begins, if it does not exist
-- ARGV[3]  the id that starts the stream, if it does not exist and there is no consumer
-- ARGV[4]  the consumer; without one, the group is only made
-- ARGV[5]  the milliseconds after which an entry is overdue
--
-- Replies  {last, lost}              nothing to deliver
--          {last, lost, entry, new}  new is 1 if the group has not had the entry before
-- last     the newest id that the group had been given
-- lost     how many overdue entries the cap had dropped

local call, key, group, consumer = redis.call, KEYS[1], ARGV[1], ARGV[4]

if call('EXISTS', key) == 0 then
  if consumer then return {ARGV[2], 0} end
  call('XADD', key, 'MAXLEN', 0, ARGV[3], 'kind', 'seed')
end
local last
for _, info in ipairs(call('XINFO', 'GROUPS', key)) do
  if info[2] == group then last = info[8] end
end
if not last then
  last = ARGV[2]
  call('XGROUP', 'CREATE', key, group, last)
end
if not consumer then return {last, 0} end

local lost = 0
for _, overdue in ipairs(call('XPENDING', key, group, 'IDLE', ARGV[5], '-', '+', 16)) do
  local id = overdue[1]
  if #call('XRANGE', key, id, id) > 0 then
    return {last, lost, call('XCLAIM', key, group, consumer, 0, id)[1], 0}
  end
  lost = lost + call('XACK', key, group, id)
end
local read = call('XREADGROUP', 'GROUP', group, consumer, 'COUNT', 1, 'STREAMS', key, '>')
if not read then return {last, lost} end
return {last, lost, read[1][2][1], 1}
`);

const listScript = new Script(`
-- Lists the groups of a stream. It only reads.
--
-- KEYS[1]  the stream
--
-- Replies  {{name, behind}, ...}  behind is 0 if the group has acknowledged every entry

local call, key, groups = redis.call, KEYS[1], {}

if call('EXISTS', key) == 0 then return groups end
for i, info in ipairs(call('XINFO', 'GROUPS', key)) do
  groups[i] = {info[2], info[6] + #call('XRANGE', key, '(' .. info[8], '+', 'COUNT', 1)}
end
return groups
`);

function run(
  connection: Connection,
  script: Script,
  key: string,
  args: string[] = [],
): Promise<unknown> {
  return connection.evaluate(script, ['', '1', key, ...args], false);
}

/** Makes a group that begins after an id, unless it exists. */
export async function makeGroup(connection: Connection, key: string, group: string, after: string) {
  await run(connection, groupScript, key, [group, after, seedId()]);
}

/** A consumer's next entry of one stream. The script's header describes the reply. */
export function nextDelivery(
  connection: Connection,
  key: string,
  { group, consumer, claimAfter }: Membership,
) {
  const args = [group, ORIGIN, '', consumer, String(claimAfter)];
  return run(connection, groupScript, key, args) as Promise<Delivery>;
}

/** A stream's groups, and whether each has entries left to acknowledge. */
export async function readGroups(connection: Connection, key: string) {
  const groups = (await run(connection, listScript, key)) as [string, number][];
  return groups.map(([name, behind]) => ({ name, behind: behind > 0 }));
}
