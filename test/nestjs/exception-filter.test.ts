import { inspect } from 'node:util';
import { Controller, ForbiddenException, Get, Res } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { ExecutionContextHost } from '@nestjs/core/helpers/execution-context-host';
import {
  AfterInsert,
  CrossSlotError,
  Entity,
  InsertManyError,
  NotFoundError,
  PrimaryKey,
  Store,
} from 'keywright';
import { KeywrightExceptionFilter, KeywrightModule, toHttpException } from 'keywright/nestjs';
import { lastValueFrom } from 'rxjs';
import { startProxy } from '../support/proxy';
import { standaloneUrl } from '../support/servers';
import { afterTest } from '../support/store';
import { place, serve, User } from './app';
import { request } from './request';

const SECRET = { id: 424242, email: 'secret@example.com' };

@Entity('invite')
class Invite {
  @PrimaryKey id!: string;
  @AfterInsert send() {
    throw new Error('No mail server');
  }
}

const registrations = {
  APP_FILTER: { providers: [{ provide: APP_FILTER, useClass: KeywrightExceptionFilter }] },
  new: { configure: (app) => app.useGlobalFilters(new KeywrightExceptionFilter()) },
};

/** Runs `action` in a request, on a store that holds one user, and checks that nothing leaks. */
async function answerTo(action, { providers = [], configure }: any = registrations.APP_FILTER) {
  const { options, prefix, client } = await place();
  const proxy = await startProxy(standaloneUrl());
  afterTest(() => proxy.stop());

  @Controller()
  class Actions {
    @Get() run(@Res({ passthrough: true }) response) {
      return action({ users, store, client, proxy, response });
    }
  }
  const policy = { timeout: 1000, maxRecordBytes: 500 };
  const root = KeywrightModule.forRoot({
    ...options,
    redis: proxy.url,
    entities: [User, Invite],
    policy,
  });
  const { app, url, logged } = await serve(
    { imports: [root], controllers: [Actions], providers },
    configure,
  );
  const store = app.get(Store);
  const users = store.repository(User);
  await users.insert(SECRET);

  const answer = await request(url, 'GET /');
  proxy.resume();
  expect(inspect([answer, logged], { depth: 9 })).not.toMatch(RegExp(`secret|42424|${prefix}`));
  return { ...answer, logged: logged.map(([line]) => line) };
}

test.each([
  [400, 'ValidationError', ({ users }) => users.update(SECRET.id, { note: ['secret'] })],
  [400, 'ValidationError', ({ users }) => users.findById('secret')],
  [400, 'ValidationError', ({ users }) => users.findPage({ limit: 1, cursor: 'secret' })],
  [404, 'NotFoundError', ({ users }) => users.findByIdOrFail(424243)],
  [409, 'DuplicateKeyError', ({ users }) => users.insert({ ...SECRET, email: 'secret2' })],
  [409, 'UniqueViolationError', ({ users }) => users.insert({ ...SECRET, id: 424243 })],
  [
    409,
    'ConflictError',
    async ({ users }) => {
      const stale = await users.findById(SECRET.id);
      await users.update(SECRET.id, { note: 'secret1' });
      await users.save(Object.assign(stale, { note: 'secret2' }));
    },
  ],
])('%d for a %s, which is not logged', async (status, code, action) => {
  expect(await answerTo(action)).toMatchObject({
    status,
    body: { statusCode: status, code },
    logged: [],
  });
});

test.each([
  [400, 'LimitError', ({ users }) => users.update(SECRET.id, { note: 'secret'.repeat(100) })],
  [503, 'ConnectionError', ({ users, proxy }) => (proxy.pause(), users.findById(SECRET.id))],
  [
    503,
    'UnknownOutcomeError',
    ({ users, proxy }) => (proxy.pause(), users.insert({ id: 424243, email: 'secret2' })),
  ],
])('%d for a %s, which is logged', async (status, code, action) => {
  expect(await answerTo(action)).toMatchObject({
    status,
    body: { code },
    logged: [expect.stringContaining(code)],
  });
});

test.each([
  ['SchemaError', ({ store }) => store.repository(class Stranger {})],
  ['UnindexedQueryError', ({ users }) => users.find({ where: { note: 'secret' } })],
  ['CrossSlotError', () => Promise.reject(new CrossSlotError('Give both one group.'))],
  [
    'CorruptRecordError',
    async ({ users, client }) => {
      await client.set(users.keyOf(SECRET.id), 'secret');
      await users.findById(SECRET.id);
    },
  ],
])('a %s is a bare 500, explained in the log', async (name, action) => {
  expect(await answerTo(action)).toEqual({
    status: 500,
    body: { statusCode: 500, error: 'Internal Server Error', message: 'Internal server error' },
    logged: [expect.stringContaining(name)],
  });
});

test('a hook that fails after the write is a 500 that says the change is stored', async () => {
  expect(
    await answerTo(({ store }) => store.repository(Invite).insert({ id: 'secret' })),
  ).toMatchObject({
    status: 500,
    body: { code: 'AfterHookError', message: expect.stringContaining('is stored') },
    logged: [expect.stringContaining('AfterHookError'), 'Error: No mail server'],
  });
});

test('insertMany lists the rows that failed, and takes their highest status', async () => {
  const rows = [{ id: 424241, email: 'secret1' }, { id: 424243 }, { ...SECRET, id: 424244 }];
  expect(await answerTo(({ users }) => users.insertMany(rows))).toMatchObject({
    status: 409,
    body: {
      code: 'InsertManyError',
      message: '2 of 3 rows failed and the rest are stored.',
      failures: [
        { row: 1, statusCode: 400, code: 'ValidationError', field: 'email' },
        { row: 2, statusCode: 409, code: 'UniqueViolationError', index: 'email' },
      ],
    },
  });
});

test("a row that the application's own code failed is a 500, logged once", async () => {
  const reasons = [new ForbiddenException(), new TypeError('a bug'), new TypeError('a bug')];
  const outcomes = reasons.map((reason) => ({ status: 'rejected' as const, reason }));
  const answer = await answerTo(() => Promise.reject(new InsertManyError('user', outcomes)));
  expect(answer).toMatchObject({ status: 500, logged: ['TypeError: a bug'] });
  expect(answer.body.failures.map(({ statusCode }) => statusCode)).toEqual([403, 500, 500]);
  expect(JSON.stringify(answer.body)).not.toContain('a bug');
});

describe.each(Object.entries(registrations))('registered by %s', (_name, registration) => {
  test('it answers', async () => {
    const { status, body } = await answerTo(({ users }) => users.findByIdOrFail(1), registration);
    expect([status, body]).toEqual([
      404,
      {
        statusCode: 404,
        error: 'Not Found',
        code: 'NotFoundError',
        message: 'No record of user has this id.',
      },
    ]);
  });

  test('other errors pass it by', async () => {
    const answer = await answerTo(() => Promise.reject(new ForbiddenException()), registration);
    expect(answer.body).toEqual({ statusCode: 403, message: 'Forbidden' });
  });

  test('a response that has begun is cut off', async () => {
    const streaming = ({ users, response }) => (response.write('[1'), users.findByIdOrFail(1));
    await expect(answerTo(streaming, registration)).rejects.toThrow('terminated');
  });
});

test('outside HTTP the caller gets the same body', async () => {
  const error = new NotFoundError('user', 9);
  const socket = { emit: jest.fn() };
  const handle = (type) => {
    const host = new ExecutionContextHost([socket]);
    host.setType(type);
    return new KeywrightExceptionFilter().catch(error, host);
  };
  const exception = toHttpException(error);
  expect(exception.cause).toBe(error);
  await expect(lastValueFrom(handle('rpc'))).rejects.toEqual(exception.getResponse());
  handle('ws');
  expect(socket.emit).toHaveBeenCalledWith('exception', exception.getResponse());
  expect(() => handle('graphql')).toThrow(exception);
});
