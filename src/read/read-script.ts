import { Script } from '../redis/script';

/** Bytes of replies after which the script leaves the remaining records for another call. */
const BUDGET = 4 * 1024 * 1024;

export const readScript = new Script(`
-- Runs many reads in one step. As JSON they come back in one string, which is far cheaper for a
-- client to take in than thousands of small replies.
--
-- KEYS     the key of each read, in order
-- ARGV[1]  groups, as JSON: [number of keys, kind, command, false, argument…]
--          kind 0 is a plain read; kind 1 replies false if the key is missing;
--          kind 2 may be left out, with all that follows, once the replies are large;
--          kind 3 runs the command with no key
-- ARGV[2]  'json', or 'raw' for binary values
--
-- Replies  one reply for each read that ran. An error is {err}; in JSON, an empty list is {}.

local pcall_, unpack, encode, KEYS = redis.pcall, unpack, cjson.encode, KEYS
local json, replies, n, bytes = ARGV[2] == 'json', {}, 0, 0

local function readAll()
  for _, group in ipairs(cjson.decode(ARGV[1])) do
    local kind = group[2]
    for _ = 1, group[1] do
      if kind == 2 and bytes > ${BUDGET} then return end
      n = n + 1
      group[4] = kind ~= 3 and KEYS[n] or nil
      local reply = pcall_(unpack(group, 3, kind == 3 and 3 or #group))
      if kind == 1 and (reply == 0 or type(reply) == 'table' and not next(reply))
        and pcall_('EXISTS', KEYS[n]) == 0 then reply = false end
      if json then
        reply = encode(reply)
        bytes = bytes + #reply
      end
      replies[n] = reply
    end
  end
end

readAll()
return json and '[' .. table.concat(replies, ',') .. ']' or replies
`);
