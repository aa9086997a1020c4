import { Script } from '../../redis/script';

/** Kilobytes of replies after which the script leaves the remaining records for another call. */
const REPLY_BUDGET_KB = 8 * 1024;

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

local pcall_, unpack, memory, KEYS = redis.pcall, unpack, collectgarbage, KEYS
local groups, replies, n, at = cjson.decode(ARGV[1]), {}, 0, 1
local full = memory('count') + ${REPLY_BUDGET_KB}

while groups[at] do
  local kind, first = groups[at + 1], at + 3
  local last = first + groups[at + 2] - 1
  for _ = 1, groups[at] do
    if kind == 2 and n % 4 == 3 and memory('count') > full then
      last = #groups
      break
    end
    n = n + 1
    groups[first + 1] = KEYS[n]
    local reply = pcall_(unpack(groups, first, kind == 3 and first or last))
    if kind == 1 and (reply == 0 or type(reply) == 'table' and not next(reply))
      and pcall_('EXISTS', KEYS[n]) == 0 then reply = false end
    replies[n] = reply
  end
  at = last + 1
end
return ARGV[2] == 'json' and cjson.encode(replies) or replies
`);
