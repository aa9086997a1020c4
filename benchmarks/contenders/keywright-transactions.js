import { open as openPlain } from './keywright.js';

/** How each setting of `transactions` treats a client. */
const MODES = {
  async ended(client) {
    await client.store.transaction(() => client.repository.count());
    return client;
  },
  running(client) {
    void client.store.transaction(() => new Promise(() => {}));
    return client;
  },
  each: (client) => ({
    ...client,
    setScore: (id, score) =>
      client.store.transaction((tx) => tx.repository(client.User).update(id, { score })),
  }),
};

export const open = async (settings) => MODES[settings.transactions](await openPlain(settings));
