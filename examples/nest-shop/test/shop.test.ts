// The whole application over HTTP, on a real Redis that each test has to itself.
import type { INestApplication } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import type { Store } from 'keywright';
import { getStoreToken } from 'keywright/nestjs';
import { createTestStore } from 'keywright/testing';
import { AppModule } from '../src/app.module';
import { currentShop } from '../src/current-shop';
import { Order } from '../src/orders/order.entity';
import { Card, DirectDebit } from '../src/orders/payment';
import { Product } from '../src/products/product.entity';
import { Session } from '../src/users/session.entity';
import { User } from '../src/users/user.entity';

const card = { last4: '4242', token: 'tok_1' };
const debit = { holder: 'Ada', iban: 'DE89370400440532013000' };

let store: Store;
let app: INestApplication;
let ada: Awaited<ReturnType<typeof signUp>>;

beforeEach(async () => {
  store = await createTestStore({
    entities: [User, Session, Product, Order],
    currentScope: currentShop,
  });
  const module = await Test.createTestingModule({ imports: [AppModule] })
    .overrideProvider(getStoreToken())
    .useValue(store)
    .compile();
  app = module.createNestApplication();
  await app.listen(0, '127.0.0.1');

  ada = await signUp('acme', 'ada@example.com');
  await ada('POST /products', { id: 'tea', name: 'Tea', price: '0.1', stock: 5 });
});

afterEach(async () => {
  await app?.close();
  await store?.close();
});

/** Gives a function that sends requests as a new user of the shop. */
async function signUp(shop: string, email: string) {
  const headers: Record<string, string> = { 'x-shop': shop, 'content-type': 'application/json' };
  async function send(route: string, body?: object) {
    const [method, path] = route.split(' ');
    const response = await fetch((await app.getUrl()) + path, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    return { status: response.status, body: JSON.parse((await response.text()) || 'null') };
  }
  const credentials = { email, password: 'correct horse' };
  await send('POST /users', credentials);
  headers.authorization = `Bearer ${(await send('POST /sessions', credentials)).body.token}`;
  return send;
}

const orderTea = (quantity: number) =>
  ada('POST /orders', { lines: [{ productId: 'tea', quantity }] });
const teaLeft = async () => (await ada('GET /products/tea')).body.stock;

test("no answer holds a password's hash", async () => {
  const created = await ada('POST /users', { email: 'bo@example.com', password: 'correct horse' });
  for (const { body } of [created, await ada('GET /users/me')]) {
    expect(Object.keys(body).sort()).toEqual(['created', 'email', 'id', 'shop']);
  }
});

test('prices are exact', async () => {
  expect((await orderTea(3)).body).toMatchObject({ lines: [{ price: '0.10' }], total: '0.30' });
  for (const price of ['0.125', '-1', 'free', 2.5]) {
    const answer = await ada('POST /products', { id: 'cup', name: 'Cup', price, stock: 1 });
    expect(answer.status).toBe(400);
  }
});

test.each([
  [{ card }, { last4: '4242' }, Card],
  [{ debit }, { holder: 'Ada' }, DirectDebit],
])(
  'a payment keeps its class, and its secret is stored but not shown: %j',
  async (payment, shown, type) => {
    const { id } = (await orderTea(1)).body;
    expect((await ada(`POST /orders/${id}/pay`, payment)).body.payment).toEqual(shown);
    expect((await ada('GET /orders')).body.items[0].payment).toEqual(shown);

    const orders = store.scope('acme').repository(Order);
    const stored = await orders.findByIdOrFail(id, { select: ['payment.token', 'payment.iban'] });
    expect(stored.payment).toBeInstanceOf(type);
    expect([stored.payment]).toEqual(Object.values(payment));
  },
);

test('a payment is of exactly one kind', async () => {
  const { id } = (await orderTea(1)).body;
  for (const payment of [
    {},
    { card, debit },
    { cash: {} },
    { card: { last4: '4242' } },
    { card: [card] },
    { card: null },
  ]) {
    expect((await ada(`POST /orders/${id}/pay`, payment)).status).toBe(400);
  }
  expect((await ada('GET /orders')).body.items).toMatchObject([{ status: 'open' }]);
});

test('of the requests that race to pay or cancel an order, one wins', async () => {
  const { id } = (await orderTea(2)).body;
  const answers = await Promise.all(
    ['cancel', 'pay', 'cancel', 'pay'].map((action) =>
      ada(`POST /orders/${id}/${action}`, { card }),
    ),
  );
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 409, 409, 409]);
  const [order] = (await ada('GET /orders')).body.items;
  expect(order).toEqual(answers.find(({ status }) => status === 200)?.body);
  expect(await teaLeft()).toBe(order.status === 'paid' ? 3 : 5);
});

test('a deleted product is off sale, and comes back with the stock of cancelled orders', async () => {
  const { id } = (await orderTea(2)).body;
  await ada('DELETE /products/tea');
  expect((await ada('GET /products')).body.items).toEqual([]);
  expect((await orderTea(1)).status).toBe(404);

  await ada(`POST /orders/${id}/cancel`);
  await ada('POST /products/tea/restore');
  expect(await teaLeft()).toBe(5);
});

test("an order is its buyer's alone, and a product its shop's", async () => {
  const { id } = (await orderTea(1)).body;
  const neighbour = await signUp('acme', 'bo@example.com');
  const stranger = await signUp('globex', 'ada@example.com');
  for (const send of [neighbour, stranger]) {
    expect((await send(`POST /orders/${id}/pay`, { card })).status).toBe(404);
    expect((await send(`POST /orders/${id}/cancel`)).status).toBe(404);
  }
  expect((await stranger('DELETE /products/tea')).status).toBe(404);
  expect(await teaLeft()).toBe(4);
});
