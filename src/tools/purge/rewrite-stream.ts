/**
 * Takes one tenant's values out of an event stream. An entry cannot be changed, and XDEL would leave
 * a gap for every reader and the bytes in memory. So the stream is copied in steps, with the same ids,
 * and the last step puts the copy in its place.
 */
import { MAX_ELEMENTS } from '../../common/policy';
import { streamCopyKeys } from '../../engine/keys/event-keys';
import { SCOPED_ID } from '../../records/write/events';
import type { Connection } from '../../redis/connection';
import { Script } from '../../redis/script';

/** How to recognise a tenant's entries. */
export interface EntryOwner {
  readonly tenant: string;
  readonly idPrefix: string;
  /** The stored name of the partition key, if it shows the tenant in events from before it was the key. */
  readonly field: string | undefined;
}

const STEP_ENTRIES = 2048;
const STEP_BYTES = 2 << 20;
/** How long the copy of a purge that was stopped stays. */
const COPY_TTL_MS = 3_600_000;

const STEP_FUNCTIONS = `
local call, stream = redis.call, KEYS[1]

-- A record from before the entity had its partition key may be anyone's, unless it names another tenant.
local function holdsValues(fields, owner)
  if fields[#fields - 1] ~= 'record' then return false end
  if fields[1] == '${SCOPED_ID}' then return fields[2]:sub(1, #owner.idPrefix) == owner.idPrefix end
  local parsed, record = pcall(cjson.decode, fields[#fields])
  local key = parsed and owner.field and record[owner.field]
  if type(key) == 'number' then key = string.format('%.0f', key) end
  return type(key) ~= 'string' or key == owner.tenant
end

-- Visits a step of the entries after an id. Returns the last one's id, or false at the stream's end.
local function visitStep(after, visit)
  local count, bytes = 0, 0
  while count < ${STEP_ENTRIES} and bytes < ${STEP_BYTES} do
    local entries = call('XRANGE', stream, '(' .. after, '+', 'COUNT', 16)
    for _, entry in ipairs(entries) do
      local fields = entry[2]
      after, count, bytes = entry[1], count + 1, bytes + #fields[#fields]
      visit(after, fields)
    end
    if #entries < 16 then return false end
  end
  return after
end`;

const countScript = new Script(`
-- Counts the entries that hold a tenant's values, in one step of a stream. It only reads.
--
-- KEYS[1]  the stream
-- ARGV[1]  the owner, as JSON
-- ARGV[2]  the id after which the step begins
--
-- Replies  {count, the id for the next step or nil}
${STEP_FUNCTIONS}

local owner, found = cjson.decode(ARGV[1]), 0
local last = visitStep(ARGV[2], function(_, fields)
  if holdsValues(fields, owner) then found = found + 1 end
end)
return {found, last}
`);

const copyScript = new Script(`
-- Copies one step of a stream without a tenant's values. At the stream's end the copy replaces it.
-- A stream has one copy at a time, so one that was begun for another tenant is finished first.
--
-- KEYS     the stream, its copy, and the owner whose values the copy omits
-- ARGV[1]  the owner, as JSON
--
-- Replies  1 once the stream has none of that owner's values, or else 0
${STEP_FUNCTIONS}

local copy, omits = KEYS[2], KEYS[3]
local first = call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
if not first then
  call('UNLINK', copy, omits)
  return 1
end
local text = call('GET', omits)
if not text then
  text = ARGV[1]
  call('SET', omits, text)
  call('UNLINK', copy)
end

local owner, newest = cjson.decode(text), call('XREVRANGE', copy, '+', '-', 'COUNT', 1)[1]
local more = visitStep(newest and newest[1] or '0-0', function(id, fields)
  call('XADD', copy, id, unpack(fields, 1, #fields - (holdsValues(fields, owner) and 2 or 0)))
end)
call('XTRIM', copy, 'MINID', first[1])
if more then
  call('PEXPIRE', copy, ${COPY_TTL_MS})
  call('PEXPIRE', omits, ${COPY_TTL_MS})
  return 0
end

-- A group whose pending entries are too many for one step, or have been dropped, goes back to before
-- the oldest of them. It then gets some entries again, and its gap.
local room = ${MAX_ELEMENTS}
for _, info in ipairs(call('XINFO', 'GROUPS', stream)) do
  local group, count, last = info[2], info[6], info[8]
  local pending = call('XPENDING', stream, group, '-', '+', count <= room and count or 1)
  local oldest = pending[1] and pending[1][1]
  if oldest and (count > room or not call('XRANGE', copy, oldest, oldest)[1]) then
    local series, number = oldest:match('(%d+)-(%d+)')
    pending, last = {}, number == '0' and '0-0' or string.format('%s-%.0f', series, number - 1)
  end
  room = room - #pending
  call('XGROUP', 'CREATE', copy, group, last)
  for _, one in ipairs(pending) do
    call('XCLAIM', copy, group, one[2], 0, one[1], 'IDLE', one[3], 'RETRYCOUNT', one[4], 'FORCE', 'JUSTID')
  end
end
call('UNLINK', stream, omits)
call('RENAME', copy, stream)
call('PERSIST', stream)
return text == ARGV[1] and 1 or 0
`);

/** Gives how many entries held the owner's values. */
export async function removeValues(
  connection: Connection,
  key: string,
  owner: EntryOwner,
): Promise<number> {
  const text = JSON.stringify(owner);
  let count = 0;
  for (let after: string | null = '0-0'; after;) {
    const reply = await connection.evaluate(countScript, ['', '1', key, text, after], false);
    const [found, next] = reply as [number, string | null];
    [count, after] = [count + found, next];
  }
  const [copy, omits] = streamCopyKeys(key);
  // The copy of a purge that was stopped may have entries that the stream has dropped since.
  if (count === 0 && !(await connection.call('exists', [copy]))) return 0;
  while (!(await connection.evaluate(copyScript, ['', '3', key, copy, omits, text], false)));
  return count;
}
