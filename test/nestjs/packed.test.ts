// The shop example and the programs in consumer/, compiled and run against the packed package.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { Redis } from 'ioredis';
import { exec, INSTALL_TIMEOUT_MS, installPacked, locked, tool } from '../support/packed';
import { ROOT } from '../support/root';
import { clusterNodes, connect, startRedis, topologies, until } from '../support/servers';
import { keysUnder } from '../support/store';
import { request } from './request';

const NEST = ['common', 'core', 'platform-express', 'terminus'].map((name) => `@nestjs/${name}`);
const SHARED = [locked('rxjs'), locked('class-validator'), 'sql.js@1'];

describe.each([
  // TypeORM 0.3 accepts no later ioredis beside it.
  [11, [...NEST.map((name) => `${name}@11`), 'typeorm@0.3', 'ioredis@5']],
  [12, [...NEST.map(locked), 'typeorm@1']],
])('NestJS %d', (major, own) => {
  let project, server, redis;

  beforeAll(async () => {
    project = await installPacked({ packages: [...own, `@nestjs/typeorm@${major}`, ...SHARED] });
    for (const part of ['src', 'tsconfig.json']) {
      const source = path.join(ROOT, 'examples/nest-shop', part);
      fs.cpSync(source, path.join(project, part), { recursive: true });
    }
    fs.cpSync(path.join(__dirname, 'consumer'), `${project}/src`, { recursive: true });
    await exec(project, tool('tsc'), []);
    server = await startRedis();
    redis = new Redis(server.url);
  }, INSTALL_TIMEOUT_MS);

  afterAll(async () => {
    redis?.disconnect();
    await server?.stop();
  });

  describe.each(topologies)('the shop on %s', (topology) => {
    let shop, url, client, tenant;
    let [users, products, tenants] = [0, 0, 0];
    const callAt = (name, line, body?, token?) =>
      request(url, line, body, token, { 'x-shop': name });
    const call = (line, body?, token?) => callAt(tenant, line, body, token);
    const keys = () => keysUnder(client, 'nest-shop');

    beforeEach(() => void (tenant = `shop${++tenants}`));
    beforeAll(async () => {
      const [{ host, port }] = clusterNodes();
      const target = topology === 'cluster' ? `redis://${host}:${port}` : server.url;
      client = topology === 'cluster' ? connect(topology) : new Redis(target);
      await client.ping();
      const env = { ...process.env, REDIS_URL: target, PORT: '0' };
      shop = spawn(process.execPath, ['dist/main.js'], { cwd: project, env });
      let output = '';
      for (const stream of [shop.stdout, shop.stderr])
        stream.on('data', (text) => (output += text));
      await until('the shop listens', () => {
        if (shop.exitCode !== null) throw new Error(output);
        return (url = /The shop is at (\S+)\n/.exec(output)?.[1]);
      });
    });
    afterAll(async () => {
      shop?.kill('SIGKILL');
      await Promise.all((await keys()).map((key) => client.unlink(key)));
      client.disconnect();
    });

    async function signUp(at = tenant, email = `user${++users}@example.com`) {
      const credentials = { email, password: `correct horse of ${at}` };
      const user = (await callAt(at, 'POST /users', credentials)).body;
      const { token } = (await callAt(at, 'POST /sessions', credentials)).body;
      return { credentials, user, token };
    }
    const stock = async (token, price, count) =>
      (
        await call(
          'POST /products',
          { id: `p${++products}`, name: 'Tea', price, stock: count },
          token,
        )
      ).body.id;
    const order = (token, ...lines) =>
      call(
        'POST /orders',
        { lines: lines.map(([productId, quantity]) => ({ productId, quantity })) },
        token,
      );
    const left = async (id) => (await call(`GET /products/${id}`)).body.stock;

    async function pages(route, token?) {
      const all = [];
      for (let query = ''; ;) {
        const { items, cursor } = (await call(`GET ${route}?limit=2${query}`, undefined, token))
          .body;
        all.push(items);
        if (!cursor) return all;
        query = `&cursor=${cursor}`;
      }
    }

    test('users register once, and their secrets stay inside', async () => {
      const { credentials, user, token } = await signUp();
      expect(user).toEqual({
        shop: tenant,
        id: 1,
        email: credentials.email,
        created: expect.any(String),
      });
      expect((await call('GET /users/me', undefined, token)).body).toEqual(user);
      const again = { ...credentials, email: credentials.email.toUpperCase() };
      expect(await call('POST /users', again)).toMatchObject({
        status: 409,
        body: { index: 'email' },
      });
      expect((await call('POST /users', { ...credentials, email: 'x' })).status).toBe(400);
      const wrong = { ...credentials, password: 'wrong horse' };
      expect((await call('POST /sessions', wrong)).status).toBe(401);
    });

    test('a session lasts while it is used, then expires', async () => {
      const { token } = await signUp();
      const key = (await keys()).find(
        (key) => /^nest-shop:{session\.\d+}:id:(\w+):/.exec(key)?.[1] === tenant,
      );
      expect(await client.ttl(key)).toBeGreaterThan(1000);

      await client.expire(key, 500);
      expect((await call('GET /users/me', undefined, token)).status).toBe(200);
      expect(await client.ttl(key)).toBeGreaterThan(1000);

      await client.pexpire(key, 1);
      await until('the session has expired', async () => !(await client.exists(key)));
      expect((await call('GET /users/me', undefined, token)).status).toBe(401);
    });

    test('signing out ends a session', async () => {
      const { token } = await signUp();
      expect((await call('DELETE /sessions/current', undefined, token)).status).toBe(204);
      expect((await call('GET /orders', undefined, token)).status).toBe(401);
    });

    test('products are paged by price, and count their views', async () => {
      const { token } = await signUp();
      for (const price of ['30', '9.5', '500', '20', '100']) await stock(token, price, 1);
      const prices = (await pages('/products')).map((items) => items.map(({ price }) => price));
      expect(prices).toEqual([['9.50', '20.00'], ['30.00', '100.00'], ['500.00']]);
      await call(`GET /products/p${products}`);
      expect((await call(`GET /products/p${products}`)).body).toMatchObject({
        price: '100.00',
        views: 2,
      });

      const paths = ['/products/none', '/products?cursor=x', '/products?limit=0'];
      const answers = await Promise.all(paths.map((route) => call(`GET ${route}`)));
      expect(answers.map(({ status }) => status)).toEqual([404, 400, 400]);
    });

    test('an order takes all its stock or none', async () => {
      const { token } = await signUp();
      const [tea, cups] = [await stock(token, '2.50', 5), await stock(token, '9', 1)];
      expect((await order(token, [tea, 2], [cups, 2])).status).toBe(409);
      expect((await order(token, [tea, 3], [tea, 3])).status).toBe(409);
      expect((await order(token, [tea, 2], ['none', 1])).status).toBe(404);
      expect([await left(tea), await left(cups)]).toEqual([5, 1]);
      expect((await order(token, [tea, 2], [cups, 1])).body.total).toBe('14.00');
      expect([await left(tea), await left(cups)]).toEqual([3, 0]);
    });

    test('an order is paid or cancelled once, and its card token stays inside', async () => {
      const { token } = await signUp();
      const tea = await stock(token, '2.50', 5);
      const [kept, dropped] = [await order(token, [tea, 1]), await order(token, [tea, 2])];
      const card = { last4: '4242', token: 'tok_1' };
      const paid = await call(`POST /orders/${kept.body.id}/pay`, { card }, token);
      expect(paid.body).toEqual({ ...kept.body, status: 'paid', payment: { last4: '4242' } });

      expect((await call(`DELETE /products/${tea}`, undefined, token)).status).toBe(204);
      const cancel = async ({ body }) =>
        (await call(`POST /orders/${body.id}/cancel`, {}, token)).status;
      expect([await cancel(kept), await cancel(dropped), await cancel(dropped)]).toEqual([
        409, 200, 409,
      ]);
      await call(`POST /products/${tea}/restore`, {}, token);
      expect(await left(tea)).toBe(4);
    });

    test('a rush sells no more than the stock, and each user pages through their own orders', async () => {
      const [buyer, other] = [await signUp(), await signUp()];
      const id = await stock(buyer.token, '1', 5);
      const answers = await Promise.all(
        Array.from({ length: 12 }, () => order(buyer.token, [id, 1])),
      );
      const statuses = answers.map(({ status }) => status).sort();
      expect(statuses).toEqual([...Array(5).fill(201), ...Array(7).fill(409)]);
      expect(await left(id)).toBe(0);

      const listed = (await pages('/orders', buyer.token)).flat();
      const sold = answers.filter(({ status }) => status === 201).map(({ body }) => body);
      expect(listed).toHaveLength(5);
      expect(listed).toEqual(expect.arrayContaining(sold));
      const times = listed.map(({ placed }) => placed);
      expect(times).toEqual(times.toSorted().reverse());
      expect(await pages('/orders', other.token)).toEqual([[]]);
    });

    test('shops with equal ids and addresses never see each other', async () => {
      const names = ['acme', 'ACME', 'acme:tea', '{acme}'];
      const buyers = await Promise.all(names.map((name) => signUp(name, 'lisi@example.com')));
      await Promise.all(
        names.map(async (name, i) => {
          const send = (line, body?) => callAt(name, line, body, buyers[i].token);
          const tea = { id: 'tea', name, price: `1.0${i}`, stock: 10 };
          await send('POST /products', { ...tea, shop: names.at(i - 1) });
          await send('POST /products', { ...tea, id: `only${i}`, price: '9' });
          const buy = (productId) => send('POST /orders', { lines: [{ productId, quantity: 1 }] });
          await Promise.all(Array.from({ length: i + 1 }, () => buy('tea')));
        }),
      );

      for (const [i, name] of names.entries()) {
        const send = (line, body?) => callAt(name, line, body, buyers[i].token);
        const [other, foreignId] = [buyers.at(i - 1), `only${(i + 1) % names.length}`];
        const tea = { shop: name, id: 'tea', name, price: `1.0${i}`, stock: 9 - i };
        expect((await send('GET /products/tea')).body).toEqual({ ...tea, views: 1 });
        expect((await send('GET /products')).body.items).toMatchObject([tea, { id: `only${i}` }]);
        expect((await send('GET /orders')).body.items).toMatchObject(
          Array(i + 1).fill({ shop: name, total: `1.0${i}` }),
        );
        expect((await send('GET /users/me')).body).toEqual({ ...buyers[i].user, shop: name });

        const { cursor } = (await callAt(names.at(i - 1), 'GET /products?limit=1')).body;
        const refused = await Promise.all([
          send(`GET /products/${foreignId}`),
          send('POST /orders', { lines: [{ productId: foreignId, quantity: 1 }] }),
          send('POST /sessions', other.credentials),
          callAt(name, 'GET /orders', undefined, other.token),
          send(`GET /products?limit=1&cursor=${cursor}`),
          request(url, 'GET /products'),
        ]);
        expect(refused.map(({ status }) => status)).toEqual([404, 404, 401, 401, 403, 403]);
      }
    });

    test('the health check follows Redis, and needs no shop', async () => {
      expect((await request(url, 'GET /health')).body.info).toEqual({ redis: { status: 'up' } });
      // The cluster is shared with other tests, so it cannot be stopped.
      if (topology === 'cluster') return;
      process.kill(server.pid, 'SIGSTOP');
      const answer = await call('GET /health').finally(() => process.kill(server.pid, 'SIGCONT'));
      expect(answer).toMatchObject({ status: 503, body: { error: { redis: { status: 'down' } } } });
    });

    test('SIGTERM ends it', async () => {
      shop.kill('SIGTERM');
      expect(await once(shop, 'exit')).toEqual([null, 'SIGTERM']);
    });
  });

  /** Runs a program, which must end by itself, with some of Nest's packages out of its sight. */
  async function runWithout(packages, program) {
    const folders = packages.map((name) => path.join(project, 'node_modules/@nestjs', name));
    for (const folder of folders) fs.renameSync(folder, `${folder}-hidden`);
    try {
      const env = { REDIS_URL: server.url };
      return JSON.parse(await exec(project, process.execPath, [`dist/${program}.js`], env));
    } finally {
      for (const folder of folders) fs.renameSync(`${folder}-hidden`, folder);
    }
  }

  test('app.close() lets a request finish, then the process exits by itself', async () => {
    expect(await runWithout(['terminus'], 'in-flight')).toEqual({ id: 1 });
    expect(await redis.exists('in-flight:{visit}:id:1')).toBe(1);
  });

  test('a class that TypeORM has too gets the right repository from each', async () => {
    const [first, second] = [
      { id: 1, name: 'from SQL' },
      { id: 2, name: 'from Redis' },
    ];
    expect(await runWithout(['terminus', 'platform-express'], 'beside-typeorm')).toEqual({
      sql: [first],
      redis: [first, second],
    });
  });
});
