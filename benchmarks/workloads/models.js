// Operations on orders. Where a feature has a call of its own, the plain order makes the call that
// a program would make without it.
import assert from 'node:assert/strict';
import { runCalls } from '../harness/run-calls.js';
import { times } from './draw.js';
import { Model } from './model.js';
import { decimalOf, orderFields, ORDERS_A_SHOP, shopOf } from './orders.js';
import { checkEach, LOAD_CALLERS, resize, TOP } from './records.js';

/** A faster load overfills some index pages before they split, which adds to the bytes by chance. */
const LOAD_STEP = 10;

function writes({ client, model, feature, atRest, drawn, checkStored }) {
  const { orders, idOf } = client;
  const check = checkEach(checkStored);
  const setting = (name) => ({
    prepare: drawn((serial) => {
      const value = model.nextValue(name);
      model.set(serial, name, value);
      const status = model.fieldOf(serial, 'status');
      return {
        patch: { [name]: value },
        options: feature === 'if' ? { if: { status } } : undefined,
      };
    }),
    call: ({ id, patch, options }) => orders.update(id, patch, options),
    check,
  });
  const isDecimal = feature === 'decimal';
  return {
    insert: {
      prepare: atRest(() => {
        const serial = model.add();
        return { serial, order: model.record(serial) };
      }),
      call: ({ order }) => orders.insert(order),
      check,
    },
    update: setting('total'),
    patch: setting('comment'),
    setLabels: setting('labels'),
    setPayment: setting('payment'),
    setEntry: {
      prepare: drawn((serial) => {
        const de = model.nextValue('comment');
        const old = model.fieldOf(serial, 'notes');
        model.set(serial, 'notes', feature === 'map' ? new Map(old).set('de', de) : { ...old, de });
        return { change: feature ? { 'notes.de': de } : (order) => void (order.notes.de = de) };
      }),
      call: ({ id, change }) => orders.update(id, change),
      check,
    },
    increment: {
      prepare: drawn((serial) => {
        const old = model.fieldOf(serial, 'total');
        const total = isDecimal ? decimalOf(Math.round(old * 100) + 25) : old + 25;
        model.set(serial, 'total', total);
        return { total };
      }),
      call: ({ id }) => orders.increment(id, 'total', isDecimal ? '0.25' : 25),
      check: checkEach((input, answer) => {
        assert.equal(answer, input.total);
        return checkStored(input);
      }),
    },
    remove: {
      async prepare(count) {
        await resize(client, model, model.restingSize + count);
        return times(count, () => idOf(model.removeOldest()));
      },
      call: (id) => (feature === 'soft-delete' ? orders.softDelete(id) : orders.delete(id)),
      async check(samples, ids) {
        await checkEach(async (id, answer) => {
          assert.deepEqual([answer, await orders.findById(id)], [true, null]);
          if (feature !== 'soft-delete') return;
          assert.ok((await orders.findById(id, { withDeleted: true })).deletedAt);
        })(samples);
        if (feature === 'soft-delete') await runCalls(client.delete, ids, LOAD_CALLERS);
      },
    },
  };
}

function reads({ client: { orders }, model, feature, drawn, checkOrder }) {
  const check = checkEach(({ serial }, answer) => checkOrder(answer, serial));
  const checkOrders = (answer) => answer.forEach((order) => checkOrder(order, order.id));
  return {
    get: { prepare: drawn(() => ({})), call: ({ id }) => orders.findById(id), check },
    getByEmail: {
      prepare: drawn((serial) => ({ where: { email: model.fieldOf(serial, 'email') } })),
      call: ({ where }) => orders.findOne({ where }),
      check,
    },
    getSecret: {
      prepare: drawn(() => ({})),
      call: ({ id }) => orders.findById(id, { select: ['secret'] }),
      check: checkEach(({ serial }, { secret }) =>
        assert.equal(secret, model.fieldOf(serial, 'secret')),
      ),
    },
    topOpen: {
      prepare: drawn((serial) => ({ gte: model.fieldOf(serial, 'total') })),
      call: ({ gte }) =>
        orders.find({
          where: { status: 'open', total: { gte } },
          orderBy: { total: 'asc' },
          limit: TOP,
        }),
      check(samples) {
        const statuses = model.column('status');
        const open = model.column('total').filter((_, position) => statuses[position] === 'open');
        const totals = [...Int32Array.from(open).sort()];
        for (const { input, answer } of samples) {
          const expected = totals.filter((total) => total >= input.gte).slice(0, TOP);
          assert.deepEqual(
            answer.map(({ total }) => total),
            expected,
          );
          checkOrders(answer);
        }
      },
    },
    ofShop: {
      prepare: drawn((serial) => {
        const shop = shopOf(serial);
        const id = { gte: shop * ORDERS_A_SHOP, lt: (shop + 1) * ORDERS_A_SHOP };
        return { where: feature === 'composite-key' ? { shop } : { id } };
      }),
      call: ({ where }) => orders.find({ where, limit: ORDERS_A_SHOP }),
      check(samples) {
        const ids = model.column('id');
        for (const { input, answer } of samples) {
          assert.deepEqual(
            answer.map(({ id }) => id),
            ids.filter((id) => shopOf(id) === shopOf(input.serial)),
          );
          checkOrders(answer);
        }
      },
    },
  };
}

/** Settings: `feature`, and `records`, how many there are between runs. */
export function createWorkload(client, settings) {
  const { feature } = settings;
  const { orders, idOf } = client;
  const model = new Model(orderFields(feature), settings);
  const atRest = (makeInput) => async (count) => {
    await resize(client, model);
    return times(count, makeInput);
  };
  const drawn = (makeInput) =>
    atRest(() => {
      const serial = model.draw();
      return { serial, id: idOf(serial), ...makeInput(serial) };
    });
  const checkOrder = (answer, serial) => {
    const expected = model.record(serial);
    if (feature === 'hidden') delete expected.secret;
    assert.deepEqual({ ...answer }, expected);
  };
  const checkStored = async ({ serial }) => checkOrder(await orders.findById(idOf(serial)), serial);
  const context = { client, model, feature, atRest, drawn, checkOrder, checkStored };
  let loadedBytes;
  return {
    model,
    async load() {
      while (model.size < settings.records) {
        await resize(client, model, Math.min(model.size + LOAD_STEP, settings.records));
      }
      loadedBytes = await client.storedBytes();
    },
    operations: { ...writes(context), ...reads(context) },
    probes: { bytesPerRecord: () => loadedBytes / settings.records },
  };
}
