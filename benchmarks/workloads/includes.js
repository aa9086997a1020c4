// Ways to read an order with its lines, or with the products that they link it to.
import assert from 'node:assert/strict';
import { cycle, times } from './draw.js';
import { createWorkload as createOrdersWorkload } from './models.js';
import { checkEach } from './records.js';

export const LINES = 5;
export const FIRST_LINES = 2;
const PRODUCTS = 1000;

const productOf = (id) => ({ id, name: `Product ${id}` });
const linesOf = (orderId) =>
  times(LINES, (n) => orderId * LINES + n).map((id) => ({ id, orderId, productId: id % PRODUCTS }));
const productsOf = (orderId) => linesOf(orderId).map(({ productId }) => productOf(productId));

export function createWorkload(client, settings) {
  const { orders, products, lines } = client;
  const { model, load } = createOrdersWorkload(client, settings);
  const draw = cycle(settings.records);
  const reading = (call, related) => ({
    prepare: (count) => times(count, () => draw() + 1),
    call,
    check: checkEach((id, answer) =>
      assert.deepEqual(
        structuredClone(answer),
        structuredClone({ ...model.record(id), ...related(id) }),
      ),
    ),
  });
  const including = (include, related) =>
    reading((id) => orders.findById(id, { include }), related);
  const withLines = (id) => ({ lines: linesOf(id) });
  const withProducts = (id) => ({ products: productsOf(id) });

  async function productsByHand(id) {
    const [order, links] = await Promise.all([
      orders.findById(id),
      lines.find({ where: { orderId: id } }),
    ]);
    order.products = await products.findByIds(links.map(({ productId }) => productId));
    return order;
  }

  return {
    async load() {
      await load();
      await products.insertMany(times(PRODUCTS, productOf));
      await lines.insertMany(model.column('id').flatMap(linesOf));
    },
    operations: {
      arrayForm: including(['lines'], withLines),
      objectForm: including({ lines: true }, withLines),
      narrowed: including({ lines: { select: ['productId'], limit: FIRST_LINES } }, (id) => ({
        lines: linesOf(id)
          .slice(0, FIRST_LINES)
          .map(({ id, productId }) => ({ id, productId })),
      })),
      byHand: reading(productsByHand, withProducts),
      manyToMany: including(['products'], withProducts),
      nested: including({ lines: { include: { product: true } } }, (id) => ({
        lines: linesOf(id).map((line) => ({ ...line, product: productOf(line.productId) })),
      })),
    },
  };
}
