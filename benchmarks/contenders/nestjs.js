// Keywright inside a NestJS application. Settings: `injected`, whether the repository comes from
// KeywrightModule or from a store opened by hand, and `http`, whether calls go through a controller.
import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { requireBuilt, requireProject } from '../harness/project.js';
import { HOST } from '../harness/server.js';
import { shapes } from '../workloads/shapes.js';
import { clientOf, defineClass } from './keywright.js';

const { Body, Controller, Inject, Module, Param, Post } = requireProject('@nestjs/common');
const { NestFactory } = requireProject('@nestjs/core');
const { Entity, Store } = requireBuilt('index');
const { getRepositoryToken, KeywrightModule } = requireBuilt('nestjs');

const CALLS = [
  'insert',
  'get',
  'getByEmail',
  'setScore',
  'delete',
  'countByCountry',
  'topByCountry',
  'topByScore',
];

/** `POST /get` with `[9]` answers `{ result }`, which is what `client.get(9)` gives. */
function defineController(token, revive) {
  class Calls {
    constructor(store, repository) {
      this.client = clientOf(store, repository);
    }
    async call(name, args) {
      return { result: await this.client[name](...args.map(revive)) };
    }
  }
  const { prototype } = Calls;
  Inject(Store)(Calls, undefined, 0);
  Inject(token)(Calls, undefined, 1);
  Param('name')(prototype, 'call', 0);
  Body()(prototype, 'call', 1);
  Post(':name')(prototype, 'call', Object.getOwnPropertyDescriptor(prototype, 'call'));
  Controller()(Calls);
  return Calls;
}

/** Turns the dates of records back from JSON's text. */
function reviver(fields) {
  const dates = fields.filter(({ type }) => type === 'date');
  return function revive(value) {
    if (Array.isArray(value)) return value.map(revive);
    if (value?.id !== undefined) for (const { name } of dates) value[name] = new Date(value[name]);
    return value;
  };
}

function httpClient(url, revive) {
  const options = {
    method: 'POST',
    agent: new Agent({ keepAlive: true }),
    headers: { 'content-type': 'application/json' },
  };
  async function send(name, ...args) {
    const response = await new Promise((resolve, reject) =>
      request(`${url}/${name}`, options, resolve).on('error', reject).end(JSON.stringify(args)),
    );
    const { result } = await json(response);
    if (response.statusCode !== 201) throw new Error(`${name} answered ${response.statusCode}.`);
    return revive(result);
  }
  return Object.fromEntries(CALLS.map((name) => [name, send.bind(null, name)]));
}

async function wiring(User, options, injected) {
  if (injected) {
    return { imports: [KeywrightModule.forRoot(options), KeywrightModule.forFeature([User])] };
  }
  const store = await Store.open({ ...options, entities: [User] });
  return {
    providers: [
      { provide: Store, useValue: store },
      { provide: getRepositoryToken(User), useValue: store.repository(User) },
    ],
  };
}

export async function open({ redis, shape, injected, http }) {
  const User = defineClass(shapes[shape]);
  Entity('user')(User);
  const revive = reviver(shapes[shape]);
  const Calls = defineController(getRepositoryToken(User), revive);
  const metadata = await wiring(User, { redis: redis.url, prefix: redis.prefix }, injected);
  class App {}
  Module({ ...metadata, controllers: [Calls] })(App);

  const app = await NestFactory.create(App, { logger: ['error'] });
  if (!http) return (await app.init()).get(Calls).client;
  await app.listen(0, HOST);
  // Connections sit idle while other contenders have their turns.
  app.getHttpServer().keepAliveTimeout = 0;
  return httpClient(await app.getUrl(), revive);
}
