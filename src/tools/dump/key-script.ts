import { Script } from '../../redis/script';

/** How far up a list may have shifted between two steps. */
const MAX_SHIFT = 10_000;

export const keyScript = new Script(`
-- Reads keys of any type in one step, each up to a budget. It writes nothing.
--
-- KEYS     keys of one hashtag
-- ARGV[1]  the budget in elements; ARGV[2] the budget in bytes
-- ARGV[3]  'plain': stop after the key that uses up the budget.
--          'linked': read every key. Read a sorted set from its lowest score, and with each member
--          the key "<set>:<member>".
-- ARGV[4]  to go on with KEYS[1], its cursor; ARGV[5…] are then the values that were read last.
--          Indexes shift between steps, so it goes on from where those values are now.
--
-- Replies  for each key that it came to: {position in KEYS, member or false, type, deadline or -1,
--          cursor or false at the end, values}. A member's key comes before its set. The type is
--          'shifted' for a list that no longer holds the values that were read last.

local call, linked = redis.call, ARGV[3] == 'linked'
local maxElements, maxBytes = tonumber(ARGV[1]), tonumber(ARGV[2])
local SCANS = {hash = 'HSCAN', set = 'SSCAN', zset = 'ZSCAN'}
local replies = {}

local function deadline(key)
  local left = call('PTTL', key)
  if left < 0 then return -1 end
  local at = redis.pcall('PEXPIRETIME', key) -- Redis 6.2 lacks it
  if type(at) == 'number' then return at end
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000) + left
end

local function lastReadEndAt(key, index)
  local count = #ARGV - 4
  local found = index >= count and call('LRANGE', key, index - count, index - 1) or {}
  for i = 1, count do
    if found[i] ~= ARGV[4 + i] then return false end
  end
  return true
end

local function resumeList(key, index)
  if lastReadEndAt(key, index) then return index end
  local places = call('LPOS', key, ARGV[#ARGV], 'COUNT', 0, 'MAXLEN', index + ${MAX_SHIFT})
  local nearest = false
  for i = #places, math.max(#places - 2 * ${MAX_SHIFT}, 1), -1 do
    local place = places[i] + 1
    if nearest and index - place > nearest - index then break end
    if lastReadEndAt(key, place) then nearest = place end
  end
  return nearest
end

local function resumeSortedSet(key)
  local member, score = ARGV[#ARGV - 1], ARGV[#ARGV]
  if call('ZSCORE', key, member) == score then return call('ZRANK', key, member) + 1 end
  return call('ZCOUNT', key, '-inf', '(' .. score)
end

-- Adds a key's reply, and returns how many elements and bytes it took.
local function read(position, member, key, from)
  local kind, values, elements, bytes, count = call('TYPE', key).ok, {}, 0, 0, 1
  local ranked = linked and kind == 'zset'
  local cursor = (kind == 'list' or ranked) and 0 or SCANS[kind] and (from or '0') or false
  if kind == 'none' and member then return 0, 0 end
  if kind == 'string' then
    values[1] = call('GET', key)
    bytes = #values[1]
  elseif from and ranked then
    cursor = resumeSortedSet(key)
  elseif from and kind == 'list' then
    cursor = resumeList(key, tonumber(from))
    if not cursor then kind = 'shifted' end
  end
  while cursor and elements < maxElements and bytes < maxBytes do
    local page
    if kind == 'list' then
      page = call('LRANGE', key, cursor, cursor + count - 1)
      cursor = cursor + count < call('LLEN', key) and cursor + count
    elseif ranked then
      page = call('ZRANGE', key, cursor, cursor + count - 1, 'WITHSCORES')
      cursor = cursor + count < call('ZCARD', key) and cursor + count
    else
      cursor, page = unpack(call(SCANS[kind], key, cursor, 'COUNT', count))
      cursor = cursor ~= '0' and cursor
    end
    for i = 1, #page do
      values[#values + 1], elements, bytes = page[i], elements + 1, bytes + #page[i]
      if ranked and i % 2 == 1 then
        local moreElements, moreBytes = read(position, page[i], key .. ':' .. page[i])
        elements, bytes = elements + moreElements, bytes + moreBytes
      end
    end
    -- Pages start small, since one value may be megabytes.
    count = math.max(math.min(count * 4, 256, math.floor(maxBytes * #values / (4 * bytes + 1))), 1)
  end
  replies[#replies + 1] = {position, member, kind, deadline(key), cursor, values}
  return elements, bytes
end

local allElements, allBytes = 0, 0
for position, key in ipairs(KEYS) do
  local elements, bytes = read(position, false, key, ARGV[4])
  allElements, allBytes = allElements + elements, allBytes + bytes
  if not linked and (allElements >= maxElements or allBytes >= maxBytes) then break end
end
return replies
`);
