import { Store } from 'keywright';
import { startRedis } from '../support/servers';

/** A store on a server of its own, with `measure`, which counts what the server does for a call. */
export async function measuredStore(entities) {
  const server = await startRedis();
  const store: any = await Store.open({ redis: server.url, entities });
  return {
    server,
    store,
    async close() {
      await store.close();
      await server.stop();
    },
    /** What a call returns, the commands that the server ran for it, and the hashes among those. */
    async measure(call) {
      await Promise.all(store.sessions.tables.map((table) => table.flush()));
      await server.call('CONFIG', 'RESETSTAT');
      const result = await call();
      const stats = await server.call('INFO', 'all');
      const count = (pattern) => Number(pattern.exec(stats)?.[1] ?? 0);
      const loads = count(/cmdstat_hmget:calls=(\d+)/) + count(/cmdstat_hgetall:calls=(\d+)/);
      return { result, loads, commands: count(/total_commands_processed:(\d+)/) };
    },
  };
}
