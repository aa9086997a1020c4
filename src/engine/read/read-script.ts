import { Script } from '../../redis/script';

/** Bytes of records after which the script leaves the remaining ones for another call. */
export const READ_STEP_BYTES = 2 * 1024 * 1024;
/** The most records that one call fetches by following ids. */
const MAX_FOLLOWED = 512;

export const readScript = new Script(`
-- Runs many reads in one step. As JSON they come back in one string, which is far cheaper for a
-- client to take in than thousands of small replies.
--
-- KEYS     the key of each read, in order
-- ARGV[1]  a flat JSON list of groups:
--            number of keys, kind, steps to follow or false, length, command, false, argument…
--          kind 0 is a plain read;
--          kind 1 may be left out, with all that follows, once the replies are large;
--          kind 2 runs the command with no key;
--          kind 3 replies false if the key is missing, and so do the next two;
--          kind 4 lists members, up to its last argument;
--          kind 5 lists as many as the read before it fell short by
-- ARGV[2]  'json', or 'raw' for binary values
-- ARGV[3]  if any group follows ids, JSON: [steps, commands]. A step is
--            [where the ids are, key prefix, number of its command, next steps or false].
--          Ids are at a position (1 up), the whole reply (0), or the end of each index member, as
--          text (-1) or as an integer (-2). The prefix has the hashtag of the read's own key.
--
-- Replies  one reply for each read that ran. An error is {err}; in JSON, an empty list is {}.
--          With ARGV[3], one more: for each step a list of id, record, id, record…, and then the
--          text of the error that ended the following, if one did.

local pcall_, type, unpack, KEYS = redis.pcall, type, unpack, KEYS
local groups, replies, n, at, bytes, wanted = cjson.decode(ARGV[1]), {}, 0, 1, 0, 0

-- Lua keeps equal strings once, so its own count of memory would miss them.
local function size(reply)
  local kind, sum = type(reply), 0
  if kind == 'string' then return #reply end
  if kind == 'table' then for i = 1, #reply do sum = sum + size(reply[i]) end end
  return sum
end

local follow, fetched
if ARGV[3] then
  local steps, commands = unpack(cjson.decode(ARGV[3]))
  local byte, match, format = string.byte, string.match, string.format
  local left, seen = ${MAX_FOLLOWED}, {}
  fetched = {}
  for number = 1, #steps do fetched[number], seen[number] = {}, {} end

  -- An integer's part is its sign and length, then base-64 digits, inverted if it is negative.
  local function integer(part)
    local value, negative = 0, part == '' or byte(part) < 80
    for i = 2, #part do value = value * 64 + byte(part, i) - 48 end
    return #part <= 10 and format('%d', negative and value + 1 - 64 ^ (#part - 1) or value)
  end

  local function fetch(number, id)
    if not id or left == 0 or seen[number][id] or bytes > ${READ_STEP_BYTES} then return end
    left, seen[number][id] = left - 1, true
    local step, list = steps[number], fetched[number]
    local command = commands[step[3]]
    command[2] = step[2] .. id
    local record = pcall_(unpack(command))
    if type(record) == 'string' then
      bytes = bytes + #record
    elseif record and record[1] then
      for i = 1, #record do bytes = bytes + #(record[i] or '') end
    else
      if record and record.err then left, fetched[#steps + 1] = 0, record.err end
      return
    end
    local last = #list
    list[last + 1], list[last + 2] = id, record
    if step[4] then follow(step[4], record) end
  end

  follow = function(numbers, reply)
    for i = 1, #numbers do
      local number = numbers[i]
      local ids = steps[number][1]
      if ids == 0 then
        fetch(number, type(reply) == 'string' and reply)
      elseif ids > 0 then
        fetch(number, reply[ids])
      else
        for j = 1, #reply do
          if left == 0 then return end
          local part = match(reply[j], '^.*\\2(.*)') or reply[j]
          if ids == -2 then part = integer(part) end
          fetch(number, part)
        end
      end
    end
  end
end

while groups[at] do
  local kind, steps, first = groups[at + 1], groups[at + 2], at + 4
  local last, flat = first + groups[at + 3] - 1, groups[first] == 'HMGET'
  for _ = 1, groups[at] do
    if kind == 1 and bytes > ${READ_STEP_BYTES} then
      last = #groups
      break
    end
    n = n + 1
    groups[first + 1] = KEYS[n]
    if kind == 5 then groups[last] = wanted end
    local reply = kind == 5 and wanted == 0 and {}
    if not reply then
      reply = pcall_(unpack(groups, first, kind == 2 and first or last))
      if kind == 1 and flat then -- the commonest read, measured without calls
        for i = 1, #reply do bytes = bytes + #(reply[i] or '') end
      elseif kind == 1 then
        bytes = bytes + size(reply)
      elseif kind > 2 then
        if kind > 3 then wanted = groups[last] - #reply end
        if (reply == 0 or type(reply) == 'table' and not next(reply))
          and pcall_('EXISTS', KEYS[n]) == 0 then reply = false end
      end
      if steps and reply then follow(steps, reply) end
    end
    replies[n] = reply
  end
  at = last + 1
end
replies[n + 1] = fetched
return ARGV[2] == 'json' and cjson.encode(replies) or replies
`);
