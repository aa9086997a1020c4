// The orders and stock of many tenants. The timed calls go to the first `active` of the `tenants`,
// which start with ORDERS orders and PRODUCTS products each. Every other tenant has one order.
import assert from 'node:assert/strict';
import { liveBytes } from '../harness/heap.js';
import { runCalls } from '../harness/run-calls.js';
import { median, sum } from '../harness/statistics.js';
import { cycle, scramble, times } from './draw.js';
import { checkEach, LOAD_CALLERS, TOP } from './records.js';

export const ORDERS = 25;
const PRODUCTS = 4;
const OPENING_STOCK = 1_000_000;
const COUNTED_CALLS = 200;
const ACROSS_MS = 1000;

const tenantName = (tenant) => `tenant-${tenant}`;

/** Every tenant has the same ids and numbers. No two orders have the same date. */
const orderOf = (tenant, id) => ({
  id,
  number: `A-${id}`,
  created: new Date(Date.UTC(2024, 0, id) + tenant),
  customer: `customer-${scramble(id, tenant)}@example.com`,
  product: id % PRODUCTS,
  quantity: 1 + (scramble(tenant, id) % 5),
  paid: id % 2 === 0,
});

const inputOf = (tenant, id) => ({ tenant, name: tenantName(tenant), order: orderOf(tenant, id) });

const checkOrder = ({ name, order }, answer) =>
  assert.deepEqual({ ...answer }, { tenantId: name, ...order });

function checkOrders(inputs, answer) {
  assert.equal(answer.length, inputs.length);
  for (const [position, input] of inputs.entries()) checkOrder(input, answer[position]);
}

/** Calls `call` with each number below `count`, off the clock. */
const forEachBelow = (count, call) =>
  runCalls(
    call,
    times(count, (n) => n),
    LOAD_CALLERS,
  );

function createOperations(client, active) {
  const lastIds = Array(active).fill(ORDERS);
  const stock = times(active, () => Array(PRODUCTS).fill(OPENING_STOCK));
  const [drawTenant, drawOrder] = [cycle(active), cycle(active * ORDERS)];
  const each = (make) => (count) => times(count, make);

  function storedOrder() {
    const drawn = drawOrder();
    return inputOf(drawn % active, 1 + Math.floor(drawn / active));
  }
  function newOrder() {
    const tenant = drawTenant();
    return inputOf(tenant, ++lastIds[tenant]);
  }
  const newestOf = (tenant) => times(TOP, (n) => inputOf(tenant, lastIds[tenant] - n));
  async function checkStored(input) {
    checkOrder(input, await client.getByNumber(input.name, input.order.number));
    checkOrders(newestOf(input.tenant), await client.newest(input.name, TOP));
  }

  return {
    get: {
      prepare: each(storedOrder),
      call: ({ name, order }) => client.get(name, order.id),
      check: checkEach(checkOrder),
    },
    getByNumber: {
      prepare: each(storedOrder),
      call: ({ name, order }) => client.getByNumber(name, order.number),
      check: checkEach(checkOrder),
    },
    newest: {
      prepare: each(() => inputOf(drawTenant(), 1)),
      call: ({ name }) => client.newest(name, TOP),
      check: checkEach(({ tenant }, answer) => checkOrders(newestOf(tenant), answer)),
    },
    insert: {
      prepare: each(newOrder),
      call: ({ name, order }) => client.insert(name, order),
      check: checkEach(checkStored),
    },
    placeOrder: {
      prepare: each(() => {
        const input = newOrder();
        stock[input.tenant][input.order.product] -= input.order.quantity;
        return input;
      }),
      call: ({ name, order }) => client.placeOrder(name, order),
      check: checkEach(async (input) => {
        const { tenant, name, order } = input;
        assert.equal(await client.stockLeft(name, order.product), stock[tenant][order.product]);
        await checkStored(input);
      }),
    },
  };
}

/** The commands that the masters run for each call, those inside scripts included. */
async function commandsPerCall(redis, { prepare, call }) {
  async function commandsRun() {
    const stats = await Promise.all(redis.nodes('master').map((node) => node.info('stats')));
    return sum(stats.map((text) => Number(/total_commands_processed:(\d+)/.exec(text)[1])));
  }
  const before = await commandsRun();
  await runCalls(call, prepare(COUNTED_CALLS), 1);
  return ((await commandsRun()) - before - redis.nodes('master').length) / COUNTED_CALLS;
}

/** The median milliseconds of a call that may be too slow for the rounds. */
async function timeSlowCall(call, check) {
  const durations = [];
  while (sum(durations) < ACROSS_MS) {
    const started = performance.now();
    const answer = await call();
    durations.push(performance.now() - started);
    check(answer);
  }
  return median(durations);
}

/** `touches` is how many scoped queries go before the heap is read, spread over every tenant. */
export function createWorkload(client, { tenants, active = tenants, touches }) {
  const operations = createOperations(client, active);
  const insert = (tenant, id) => client.insert(tenantName(tenant), orderOf(tenant, id));
  return {
    operations,
    async load() {
      await forEachBelow(tenants, (tenant) => insert(tenant, 1));
      for (let id = 2; id <= ORDERS; id++) await forEachBelow(active, (one) => insert(one, id));
      for (let id = 0; id < PRODUCTS; id++) {
        await forEachBelow(active, (one) => client.addStock(tenantName(one), id, OPENING_STOCK));
      }
    },
    // All but `checkIndexes` expect that nothing was written since the load.
    probes: {
      async checkIndexes() {
        if (client.store) assert.deepEqual((await client.store.check()).problems, []);
      },
      commands: async () => ({
        getByNumber: await commandsPerCall(client.redis, operations.getByNumber),
        newest: await commandsPerCall(client.redis, operations.newest),
      }),
      async heap() {
        await forEachBelow(touches, async (n) => {
          assert.equal((await client.newest(tenantName(n % tenants), 1)).length, 1);
        });
        return liveBytes();
      },
      countAcross: () =>
        timeSlowCall(client.countAcross, (count) =>
          assert.equal(count, tenants + active * (ORDERS - 1)),
        ),
      newestAcross() {
        const newest = times(TOP, (n) =>
          inputOf(active - 1 - (n % active), ORDERS - Math.floor(n / active)),
        );
        return timeSlowCall(
          () => client.newestAcross(TOP),
          (answer) => checkOrders(newest, answer),
        );
      },
    },
  };
}
