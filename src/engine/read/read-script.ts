import { Script } from '../../redis/script';

/** Bytes of records after which the script leaves the remaining ones for another call. */
export const READ_STEP_BYTES = 2 * 1024 * 1024;

export const readScript = new Script(`
-- Runs many reads in one step. As JSON they come back in one string, which is far cheaper for a
-- client to take in than thousands of small replies.
--
-- KEYS     the key of each read, in order
-- ARGV[1]  a flat JSON list of groups: number of keys, kind, length, command, false, argument…
--          kind 0 is a plain read; kind 1 replies false if the key is missing;
--          kind 2 may be left out, with all that follows, once the replies are large;
--          kind 3 runs the command with no key
-- ARGV[2]  'json', or 'raw' for binary values
--
-- Replies  one reply for each read that ran. An error is {err}; in JSON, an empty list is {}.

local pcall_, type, unpack, KEYS = redis.pcall, type, unpack, KEYS
local groups, replies, n, at, bytes = cjson.decode(ARGV[1]), {}, 0, 1, 0

-- Lua keeps equal strings once, so its own count of memory would miss them.
local function size(reply)
  local kind, sum = type(reply), 0
  if kind == 'string' then return #reply end
  if kind == 'table' then for i = 1, #reply do sum = sum + size(reply[i]) end end
  return sum
end

while groups[at] do
  local kind, first = groups[at + 1], at + 3
  local last, flat = first + groups[at + 2] - 1, groups[first] == 'HMGET'
  for _ = 1, groups[at] do
    if kind == 2 and bytes > ${READ_STEP_BYTES} then
      last = #groups
      break
    end
    n = n + 1
    groups[first + 1] = KEYS[n]
    local reply = pcall_(unpack(groups, first, kind == 3 and first or last))
    if kind == 2 and flat then -- the commonest read, measured without calls
      for i = 1, #reply do bytes = bytes + #(reply[i] or '') end
    elseif kind == 2 then
      bytes = bytes + size(reply)
    elseif kind == 1 and (reply == 0 or type(reply) == 'table' and not next(reply))
      and pcall_('EXISTS', KEYS[n]) == 0 then reply = false end
    replies[n] = reply
  end
  at = last + 1
end
return ARGV[2] == 'json' and cjson.encode(replies) or replies
`);
