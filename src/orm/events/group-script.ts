/**
 * The scripts of consumer groups. They bypass the committer, so they have no receipts and ignore
 * `policy.replicas`. Delivery is at least once, which makes it safe to repeat or lose one of them.
 */
import { MAX_ELEMENTS } from '../../common/policy';
import { storedGroupName, TENANT_GROUP, type GroupName } from '../../engine/keys/event-keys';
import { scopedId } from '../../engine/keys/scoped-id';
import { SCOPED_ID, seedId } from '../../records/write/events';
import { COUNTER_FUNCTION, TRIM_FUNCTION } from '../../records/write/trim-events';
import type { Connection } from '../../redis/connection';
import { Script } from '../../redis/script';
import { identityOf, type StreamEntry } from './entries';
import type { Mark } from './marks';

/** The most entries that one delivery looks through for a tenant's. */
const SEARCH_STEP = 256;

export interface Membership {
  readonly group: GroupName;
  readonly consumer: string;
  /** Milliseconds after which an entry that is not acknowledged is delivered again. */
  readonly overdueAfter: number;
}

/** The reply of `deliverScript`, whose header describes the fields. */
export interface Delivery {
  readonly last: string;
  readonly pending: number;
  readonly dropped: number;
  readonly cursor: string;
  readonly atMark?: StreamEntry;
  readonly overdue?: StreamEntry[];
  readonly fresh?: StreamEntry[];
  readonly passed?: { readonly first: string; readonly last: StreamEntry; readonly more: boolean };
}

const FIND_GROUP = `
local call, key, group = redis.call, KEYS[1], ARGV[1]

local function findGroup()
  if call('EXISTS', key) == 0 then return end
  for _, info in ipairs(call('XINFO', 'GROUPS', key)) do
    if info[2] == group then return {pending = info[6], last = info[8]} end
  end
end`;

const makeScript = new Script(`
-- Makes a group, and its stream, unless they exist.
--
-- KEYS[1]  the stream
-- ARGV[1]  the group
-- ARGV[2]  the id after which the group begins
-- ARGV[3]  the id that starts the stream
-- ARGV[4]  the most groups of tenants that the stream may have, or ''
--
-- Replies  0 if it has that many already, or else 1
${FIND_GROUP}

if call('EXISTS', key) == 0 then call('XADD', key, 'MAXLEN', 0, ARGV[3], 'kind', 'seed') end
if findGroup() then return 1 end
local room = tonumber(ARGV[4])
if room then
  for _, info in ipairs(call('XINFO', 'GROUPS', key)) do
    if info[2]:find('${TENANT_GROUP}', 1, true) == 1 then room = room - 1 end
  end
  if room <= 0 then return 0 end
end
call('XGROUP', 'CREATE', key, group, ARGV[2])
return 1
`);

const destroyScript = new Script(`
-- Deletes a group, if it exists.
--
-- KEYS[1]  the stream
-- ARGV[1]  the group

if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('XGROUP', 'DESTROY', KEYS[1], ARGV[1]) end
`);

const deliverScript = new Script(`
-- Gives a consumer its next entries of a stream: some that are overdue, or else new ones.
-- Running it twice loses no entry: one that nobody acknowledges becomes overdue.
--
-- KEYS[1]  the stream
-- ARGV[1]  the group
-- ARGV[2]  the consumer
-- ARGV[3]  the milliseconds after which an entry is overdue
-- ARGV[4]  the most entries to give
-- ARGV[5]  the cursor of the last reply, or '-'
-- ARGV[6]  the id of the consumer's mark
-- ARGV[7]  the id of the last new entry to give, or ''
-- ARGV[8]  what the ids of the group's tenant start with, or ''; other entries are passed over
--
-- Replies nil if there is no such group, or else JSON, which a client parses faster than RESP:
-- last     the newest id that the group had been given
-- pending  how many entries it had not acknowledged
-- dropped  how many overdue entries the stream no longer had
-- cursor   where the search for overdue entries goes on
-- atMark   the first entry from the mark on, if any
-- overdue, fresh  the entries; at most one of the two is set
-- passed   the new entries that the group has moved past: the first one's id, the last one with
--          only its identity, and whether more may follow
${FIND_GROUP}

local consumer, count, cursor, limit = ARGV[2], tonumber(ARGV[4]), ARGV[5], ARGV[7]
local reply = findGroup()
if not reply then return false end
reply.dropped, reply.cursor = 0, '-'
reply.atMark = call('XRANGE', key, ARGV[6], '+', 'COUNT', 1)[1]

-- XPENDING visits every entry of its range, so a long list is searched a part at a time.
local stop = reply.pending > ${MAX_ELEMENTS}
  and call('XPENDING', key, group, cursor, '+', ${MAX_ELEMENTS})[${MAX_ELEMENTS}]
local late = call('XPENDING', key, group, 'IDLE', ARGV[3], cursor, stop and stop[1] or '+', 256)
if #late > 0 then reply.cursor = cursor elseif stop then reply.cursor = '(' .. stop[1] end
local overdue = {}
for _, info in ipairs(late) do
  local id = info[1]
  if #call('XRANGE', key, id, id) == 0 then
    reply.dropped = reply.dropped + call('XACK', key, group, id)
  else
    overdue[#overdue + 1] = call('XCLAIM', key, group, consumer, 0, id)[1]
    if #overdue == count then break end
  end
end

if #overdue > 0 then
  reply.overdue = overdue
  return cjson.encode(reply)
end

local prefix, reach = ARGV[8], count
local function isOwn(entry)
  local fields = entry[2]
  return prefix == '' or fields[1] == '${SCOPED_ID}' and fields[2]:sub(1, #prefix) == prefix
end

if limit ~= '' or prefix ~= '' then
  local step, own = prefix == '' and count or ${SEARCH_STEP}, 0
  reach = 0
  for i, entry in ipairs(call('XRANGE', key, '(' .. reply.last, limit == '' and '+' or limit, 'COUNT', step)) do
    reach, own = i, own + (isOwn(entry) and 1 or 0)
    if own == count then break end
  end
end
local read = reach > 0
  and call('XREADGROUP', 'GROUP', group, consumer, 'COUNT', reach, 'STREAMS', key, '>')
if read then
  local entries, fresh, others = read[1][2], {}, {}
  for _, entry in ipairs(entries) do
    if isOwn(entry) then fresh[#fresh + 1] = entry else others[#others + 1] = entry[1] end
  end
  if #others > 0 then call('XACK', key, group, unpack(others)) end
  local last, more = entries[#entries], #fresh == count or #entries == ${SEARCH_STEP}
  reply.passed = {first = entries[1][1], last = {last[1], {unpack(last[2], 1, 6)}}, more = more}
  reply.fresh = fresh[1] and fresh
end
return cjson.encode(reply)
`);

const ackScript = new Script(`
-- Acknowledges entries, and trims the stream by one step. It does nothing if Redis has lost the
-- entries and given their ids to others.
--
-- KEYS[1]  the stream
-- ARGV[1]  the group
-- ARGV[2]  how many entries to keep in any case
-- ARGV[3]  the identity of the first entry: its record's id, its time and its kind
-- ARGV[4…] the ids
--
-- Replies  1 if another step would trim more, or else 0
${TRIM_FUNCTION}

local first = redis.call('XRANGE', KEYS[1], ARGV[4], ARGV[4])[1]
local fields = first and first[2]
if fields and fields[2] .. ' ' .. fields[4] .. ' ' .. fields[6] ~= ARGV[3] then return 0 end
redis.call('XACK', KEYS[1], ARGV[1], unpack(ARGV, 4))
return trim(KEYS[1], tonumber(ARGV[2]))
`);

const giveBackScript = new Script(`
-- Makes entries overdue.
--
-- KEYS[1]  the stream
-- ARGV[1]  the group
-- ARGV[2]  the consumer
-- ARGV[3…] the ids

local call, key = redis.call, KEYS[1]

for i = 3, #ARGV do
  -- XCLAIM would forget an entry that the stream has dropped, and the group would get no gap.
  if #call('XRANGE', key, ARGV[i], ARGV[i]) > 0 then
    call('XCLAIM', key, ARGV[1], ARGV[2], 0, ARGV[i], 'TIME', 1, 'JUSTID')
  end
end
`);

const listScript = new Script(`
-- Lists the groups of a stream. It only reads.
--
-- KEYS[1]  the stream
--
-- Replies  {{name, pending, unread, last}, ...}  how many entries the group has not acknowledged
--          and has not been given, and the newest id that it has been given
${COUNTER_FUNCTION}

local call, key, groups = redis.call, KEYS[1], {}

if call('EXISTS', key) == 0 then return groups end
local length = call('XLEN', key)
local countAfter = length > 0 and counter(key, length)
for i, info in ipairs(call('XINFO', 'GROUPS', key)) do
  groups[i] = {info[2], info[6], countAfter and countAfter(info[8]) or 0, info[8]}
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

/** Makes a group that begins after an id, unless it exists. False if tenants have `limit` groups there. */
export async function makeGroup(
  connection: Connection,
  key: string,
  group: string,
  after: string,
  limit?: number,
): Promise<boolean> {
  return (
    (await run(connection, makeScript, key, [group, after, seedId(), String(limit ?? '')])) === 1
  );
}

export async function destroyGroup(connection: Connection, key: string, group: string) {
  await run(connection, destroyScript, key, [group]);
}

/** A consumer's next entries of one stream. Undefined if the stream has no such group. */
export async function nextDelivery(
  connection: Connection,
  { group, consumer, overdueAfter }: Membership,
  { key, end = '', cursor, mark }: { key: string; end?: string; cursor: string; mark: Mark },
  count: number,
): Promise<Delivery | undefined> {
  const idPrefix = group.tenant === undefined ? '' : scopedId(group.tenant, '');
  const member = [storedGroupName(group), consumer, String(overdueAfter)];
  const args = [...member, String(count), cursor, mark.id, end, idPrefix];
  const reply = (await run(connection, deliverScript, key, args)) as string | null;
  return reply === null ? undefined : (JSON.parse(reply) as Delivery);
}

const idsOf = (entries: readonly StreamEntry[]) => entries.map(([id]) => id);

/** Acknowledges entries, and trims towards `keep`. True if there is more to trim. */
export async function acknowledge(
  connection: Connection,
  key: string,
  { group }: Membership,
  entries: readonly StreamEntry[],
  keep: number,
): Promise<boolean> {
  const args = [storedGroupName(group), String(keep), identityOf(entries[0]), ...idsOf(entries)];
  return (await run(connection, ackScript, key, args)) === 1;
}

/** Has entries go to the next consumer that asks. */
export async function giveBack(
  connection: Connection,
  key: string,
  { group, consumer }: Membership,
  entries: readonly StreamEntry[],
): Promise<void> {
  await run(connection, giveBackScript, key, [storedGroupName(group), consumer, ...idsOf(entries)]);
}

/** A stream's groups, and how many entries each has left to acknowledge. */
export async function readGroups(connection: Connection, key: string) {
  const groups = (await run(connection, listScript, key)) as [string, number, number, string][];
  return groups.map(([name, pending, unread, last]) => ({
    name,
    pending,
    last,
    behind: pending + unread,
  }));
}
