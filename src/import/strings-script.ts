import { Script } from '../redis/script';

/** Kilobytes of values after which the script gives up. */
const BUDGET = 4 * 1024;

export const stringsScript = new Script(`
-- Reads many small strings and their deadlines in one step, with each key sent once.
--
-- KEYS     the strings
--
-- Replies  a JSON list of each key's value (false if it is missing) and PEXPIRETIME, in turn;
--          or nil, if a key holds another type or the values are large

local call, KEYS, replies = redis.call, KEYS, {}
local full = collectgarbage('count') + ${BUDGET}

for first = 1, #KEYS, 16 do
  if collectgarbage('count') > full then return false end
  local values = call('MGET', unpack(KEYS, first, math.min(first + 15, #KEYS)))
  for at = 1, #values do
    local n = first + at - 1
    local time = call('PEXPIRETIME', KEYS[n])
    if not values[at] and time ~= -2 then return false end
    replies[2 * n - 1], replies[2 * n] = values[at], time
  end
end
return cjson.encode(replies)
`);
