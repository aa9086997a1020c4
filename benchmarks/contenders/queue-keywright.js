// Keywright's queue with its defaults, as the queue workload calls it.
import { requireBuilt } from '../harness/project.js';

const { Store } = requireBuilt('index');

export async function open({ redis: { url, prefix } }) {
  const store = await Store.open({ redis: url, prefix, entities: [] });
  const jobs = store.queue('jobs');
  return {
    push: (name, value) => jobs.push(name, value),
    pushMany: (name, values) => jobs.pushMany(name, values),
    async takeAndAck(name) {
      const message = await jobs.take(name);
      await message.ack();
      return message.value;
    },
    unfinished: async (name) => (await jobs.size(name)) + (await jobs.pending(name)),
    clear: (name) => jobs.delete(name),
  };
}
