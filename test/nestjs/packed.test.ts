// The shop example and the programs in consumer/, compiled and run against the packed package.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { Redis } from 'ioredis';
import { exec, INSTALL_TIMEOUT_MS, installPacked, locked, tool } from '../support/packed';
import { ROOT } from '../support/root';
import { startRedis, until } from '../support/servers';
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

  describe('the shop', () => {
    let shop, url;
    let users = 0;
    const call = (line, body?, token?) => request(url, line, body, token);

    beforeAll(async () => {
      const env = { ...process.env, REDIS_URL: server.url, PORT: '0' };
      shop = spawn(process.execPath, ['dist/main.js'], { cwd: project, env });
      let output = '';
      for (const stream of [shop.stdout, shop.stderr])
        stream.on('data', (text) => (output += text));
      await until('the shop listens', () => {
        if (shop.exitCode !== null) throw new Error(output);
        return (url = /The shop is at (\S+)\n/.exec(output)?.[1]);
      });
    });
    afterAll(() => void shop?.kill('SIGKILL'));

    async function signUp() {
      const credentials = { email: `user${++users}@example.com`, password: 'correct horse' };
      const user = (await call('POST /users', credentials)).body;
      return { credentials, user, token: (await call('POST /sessions', credentials)).body.token };
    }
    const stock = async (token, cents, count) =>
      (await call('POST /products', { name: 'Tea', cents, stock: count }, token)).body.id;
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
      expect(user).toEqual({ id: 1, email: credentials.email, created: expect.any(String) });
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
      const keys = () => redis.keys('nest-shop:{session}:id:*');
      const earlier = await keys();
      const { token } = await signUp();
      const key = (await keys()).find((key) => !earlier.includes(key));
      expect(await redis.ttl(key)).toBeGreaterThan(1000);

      await redis.expire(key, 500);
      expect((await call('GET /users/me', undefined, token)).status).toBe(200);
      expect(await redis.ttl(key)).toBeGreaterThan(1000);

      await redis.pexpire(key, 1);
      await until('the session has expired', async () => !(await redis.exists(key)));
      expect((await call('GET /users/me', undefined, token)).status).toBe(401);
    });

    test('signing out ends a session', async () => {
      const { token } = await signUp();
      expect((await call('DELETE /sessions/current', undefined, token)).status).toBe(204);
      expect((await call('GET /orders', undefined, token)).status).toBe(401);
    });

    test('products are paged by price, and count their views', async () => {
      const { token } = await signUp();
      for (const cents of [300, 100, 500, 200, 400]) await stock(token, cents, 1);
      const prices = (await pages('/products')).map((items) => items.map(({ cents }) => cents));
      expect(prices).toEqual([[100, 200], [300, 400], [500]]);
      await call('GET /products/1');
      expect((await call('GET /products/1')).body).toMatchObject({ cents: 300, views: 2 });

      const paths = ['/products/999', '/products/9x', '/products?cursor=x', '/products?limit=0'];
      const answers = await Promise.all(paths.map((route) => call(`GET ${route}`)));
      expect(answers.map(({ status }) => status)).toEqual([404, 400, 400, 400]);
    });

    test('an order takes all its stock or none', async () => {
      const { token } = await signUp();
      const [tea, cups] = [await stock(token, 250, 5), await stock(token, 900, 1)];
      expect((await order(token, [tea, 2], [cups, 2])).status).toBe(409);
      expect((await order(token, [tea, 3], [tea, 3])).status).toBe(409);
      expect((await order(token, [tea, 2], [999, 1])).status).toBe(404);
      expect([await left(tea), await left(cups)]).toEqual([5, 1]);
      expect((await order(token, [tea, 2], [cups, 1])).body.totalCents).toBe(1400);
      expect([await left(tea), await left(cups)]).toEqual([3, 0]);
    });

    test('a rush sells no more than the stock, and each user pages through their own orders', async () => {
      const [buyer, other] = [await signUp(), await signUp()];
      const id = await stock(buyer.token, 100, 5);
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

    test('the health check follows Redis', async () => {
      expect((await call('GET /health')).body.info).toEqual({ redis: { status: 'up' } });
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
