import { Script } from '../redis/script';

/** Milliseconds for which a receipt outlives its cut-off. */
const RECEIPT_GRACE_MS = 10_000;

export const commitScript = new Script(`
-- Checks a batch's guards and, only if all pass, runs its commands. Runs a batch at most once.
--
-- KEYS[1]  the hash of receipts; the other keys are named by position in the batch
-- ARGV[1]  the lane, a field of that hash
-- ARGV[2]  the batch's number, which rises within the lane
-- ARGV[3]  the cut-off: the server time in ms after which the batch must not run
-- ARGV[4]  the batch, as JSON: [earliest time, absent keys, tests, commands, wanted replies]
-- ARGV[5…] values that do not travel in JSON
--
-- call     [last, name, argument…]: up to position last, n is KEYS[n] and -n is ARGV[n]
-- test     [text or false, false, call…], [text, offset, call…] or [min, max, call…]
-- command  a call, or [test, call] to run it only if the test passes
--
-- Replies  {now}                            too late, or an old number: nothing ran
--          {now, failures, replies, sizes}  nothing ran unless failures is empty
-- failures pairs of a guard (0 the clock, n a test, -n a key) and its number, -1 for an error
-- sizes    what the [min, max] tests read; missing when the batch had run before

local call, pcall_, type, unpack, KEYS, ARGV = redis.call, redis.pcall, type, unpack, KEYS, ARGV

local function invoke(how, c, at)
  for i = at + 2, c[at] do
    local n = c[i]
    if type(n) == 'number' then c[i] = n > 0 and KEYS[n] or ARGV[-n] end
  end
  return how(unpack(c, at + 1))
end

local function passes(test)
  local a, b, got = test[1], test[2], invoke(pcall_, test, 3)
  if type(got) == 'table' then
    if got.err then return false, -1 end
    got = got.ok
  end
  if type(a) == 'number' then
    got = tonumber(got or 0)
    return got and got >= a and got <= b, got or -1
  end
  if b and got then got = got:sub(b + 1, b + #a) end
  return got == a, 0
end

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local number, cutoff = tonumber(ARGV[2]), tonumber(ARGV[3])

local receipt = call('HGET', KEYS[1], ARGV[1])
if receipt then
  local _, last, failures, replies = cmsgpack.unpack(receipt)
  if last == number then
    pcall_('HSET', KEYS[1], ARGV[1], receipt) -- gives WAIT a write to wait for
    return {now, failures, replies}
  end
  if last > number then return {now} end
end
if now > cutoff then return {now} end

local earliest, absent, tests, commands, wanted = unpack(cjson.decode(ARGV[4]))
local failures, replies, sizes = {}, {}, {}
local function fail(guard, found)
  failures[#failures + 1] = guard
  failures[#failures + 1] = found
end

if now < earliest then fail(0, 0) end
for _, keys in ipairs(absent) do
  local names = {}
  for i = 1, #keys do names[i] = KEYS[keys[i]] end
  if call('EXISTS', unpack(names)) > 0 then
    for i = 1, #keys do
      if call('EXISTS', names[i]) > 0 then fail(-keys[i], 0) end
    end
  end
end
for i = 1, #tests do
  local passed, found = passes(tests[i])
  if not passed then fail(i, found) end
  if type(tests[i][1]) == 'number' then sizes[#sizes + 1] = found end
end

if #failures == 0 then
  for i = 1, #commands do
    local c, reply = commands[i], false
    if type(c[1]) == 'number' then
      reply = invoke(call, c, 1)
    elseif passes(c[1]) then
      reply = invoke(call, c[2], 1)
    end
    if wanted[#replies + 1] == i then replies[#replies + 1] = reply end
  end
end

if not receipt then -- a new lane sweeps a few old receipts
  local some = call('HRANDFIELD', KEYS[1], 8, 'WITHVALUES')
  for i = 1, #some, 2 do
    if cmsgpack.unpack(some[i + 1]) + ${RECEIPT_GRACE_MS} < now then call('HDEL', KEYS[1], some[i]) end
  end
end
pcall_('HSET', KEYS[1], ARGV[1], cmsgpack.pack(cutoff, number, failures, replies))
return {now, failures, replies, sizes}
`);
