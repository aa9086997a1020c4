/**
 * Lets the store's own ioredis clients connect under fake timers. ioredis opens its socket and
 * announces each status through the global `process.nextTick`, which Jest fakes by default.
 */
import type { Cluster, Redis } from 'ioredis';
import { isNextTickReplaced, withRealNextTick } from '../common/timers';

/** The methods of a client that schedule a tick. `setStatus` is not in ioredis's types. */
const TICKING = ['connect', 'setStatus'];

type Methods = Record<string, (...args: unknown[]) => unknown>;

/** Makes a client that uses real ticks, as do its copies and its Cluster nodes. */
export function withRealTicks<C extends Redis | Cluster>(create: () => C): C {
  const client = withRealNextTick(create);
  const methods = client as unknown as Methods;
  for (const name of TICKING) {
    const method = methods[name];
    methods[name] = (...args) => withRealNextTick(() => method.apply(client, args));
  }
  const { duplicate } = methods;
  methods.duplicate = (...args) => withRealTicks(() => duplicate.apply(client, args) as C);
  if (client.isCluster) client.on('+node', (node: Redis) => withRealTicks(() => node));
  return client;
}

/** What to add to the error of a client that did not answer, if fake timers may be the cause. */
export function fakeTicksHint(): string {
  return isNextTickReplaced()
    ? " (under fake timers ioredis cannot reconnect, nor can a client of your own connect; pass a URL, or use jest.useFakeTimers({ advanceTimers: true, doNotFake: ['nextTick'] }))"
    : '';
}
