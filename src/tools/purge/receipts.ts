/** Erases the copies of a tenant's records that blind patches left in receipts, of any store. */
import { mapBounded } from '../../common/concurrency';
import type { Context } from '../../engine/context';
import { receiptsPattern } from '../../engine/keys/keyspace';
import { scanKeys } from '../../redis/scan';
import { Script } from '../../redis/script';

const eraseScript = new Script(`
-- Empties each copy of a record that has the tenant among its values. The rest of a receipt stays,
-- so that its batch still runs only once.
--
-- KEYS[1]  a hash of receipts, which the commit script describes
-- ARGV[1]  the tenant; a hash puts a backslash before one that looks like its marker for null

local receipts = redis.call('HGETALL', KEYS[1])
for i = 1, #receipts, 2 do
  local cutoff, number, failures, replies, copies = cmsgpack.unpack(receipts[i + 1])
  local erased = false
  for at = 1, copies or 0 do
    for _, value in ipairs(cjson.decode(replies[at])) do
      if value == ARGV[1] or value == string.char(92) .. ARGV[1] then replies[at], erased = '[]', true end
    end
  end
  if erased then
    -- Redis checks memory only until a script's first write, and this one adds nothing.
    redis.call('PERSIST', KEYS[1])
    redis.call('HSET', KEYS[1], receipts[i], cmsgpack.pack(cutoff, number, failures, replies, copies))
  end
end
`);

/** A batch leaves its receipt under any one of its hashtags, so this visits them all. */
export async function purgeReceipts({ connection, keyspace }: Context, tenant: string) {
  for await (const keys of scanKeys(connection, receiptsPattern(keyspace))) {
    await mapBounded(keys, (key) =>
      connection.evaluate(eraseScript, ['', '1', key, tenant], false),
    );
  }
}
