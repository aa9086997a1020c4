import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { Body, Controller, Get, Injectable, Module, Param, Post } from '@nestjs/common';
import { UseGuards, UseInterceptors } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { FileInterceptor } from '@nestjs/platform-express';
import { Entity, Field, PartitionKey, PrimaryKey, Repository, ScopeError, Store } from 'keywright';
import { InjectRepository, KeywrightExceptionFilter, KeywrightModule } from 'keywright/nestjs';
import { defineStructure, InjectStructure } from 'keywright/nestjs';
import { topologies } from '../support/servers';
import { range } from '../support/shop';
import { sandbox } from '../support/store';
import { TENANTS } from '../tenants/shop';
import { moduleOf, serve } from './app';
import { request } from './request';

/** Shared by all tenants, so that a guard can read it before the tenant is known. */
@Entity('login')
class Login {
  @PrimaryKey id!: string;
  @Field() tenantId!: string;
}

@Entity('note', { group: 'notes' })
class Note {
  @PartitionKey tenantId!: string;
  @PrimaryKey id!: number;
  @Field() text!: string;
}

@Entity('quota', { group: 'notes' })
class Quota {
  @PartitionKey tenantId!: string;
  @PrimaryKey id!: number;
  @Field({ type: 'int', min: 0 }) left!: number;
}

const Added = defineStructure((store) => store.counter('added', { group: 'notes', scoped: true }));

@Injectable()
class RequestContext extends AsyncLocalStorage<{ tenant?: string }> {}

@Injectable()
class LoginGuard {
  constructor(
    private readonly context: RequestContext,
    @InjectRepository(Login) private readonly logins,
  ) {}

  async canActivate(host) {
    const { authorization } = host.switchToHttp().getRequest().headers;
    const login = await this.logins.findById(authorization.slice('Bearer '.length));
    if (login) this.context.getStore().tenant = login.tenantId;
    return login !== null;
  }
}

/** A later guard already runs in the tenant. */
@Injectable()
class QuotaGuard {
  constructor(@InjectRepository(Quota) private readonly quotas) {}

  canActivate() {
    return this.quotas.exists(1);
  }
}

@Injectable()
class NoteRepository extends Repository<Note> {
  constructor(@InjectRepository(Note) base: Repository<Note>) {
    super(base);
  }
}

@Controller()
class NotesController {
  constructor(
    private readonly store: Store,
    private readonly notes: NoteRepository,
    @InjectRepository(Quota) private readonly quotas,
    @InjectStructure(Added) private readonly added,
  ) {}

  @Post('notes')
  @UseGuards(LoginGuard, QuotaGuard)
  @UseInterceptors(FileInterceptor('file'))
  add(@Body() body) {
    return this.store.transaction(async () => {
      const note = await this.notes.insert({ ...body, id: Number(body.id) });
      await this.added.increment('notes');
      await sleep(1);
      await this.quotas.increment(1, 'left', -1);
      return note;
    });
  }

  @Get('notes/:id')
  @UseGuards(LoginGuard)
  show(@Param('id') id: string) {
    return this.notes.findByIdOrFail(id);
  }

  @Get('unguarded')
  unguarded() {
    return this.notes.find();
  }
}

const roots = {
  forRoot: (options, context) =>
    KeywrightModule.forRoot({ ...options, currentScope: () => context.getStore()?.tenant }),
  forRootAsync: (options, context) =>
    KeywrightModule.forRootAsync({
      imports: [
        moduleOf({
          providers: [{ provide: RequestContext, useValue: context }],
          exports: [RequestContext],
        }),
      ],
      inject: [RequestContext],
      useFactory: (given) => ({ ...options, currentScope: () => given.getStore()?.tenant }),
    }),
};

/** Serves the notes. The token of `TENANTS[i]` is `t<i>`, and each tenant may add three notes. */
async function start(topology = 'standalone', root = roots.forRoot) {
  const { client, prefix } = await sandbox(topology);
  const context = new RequestContext();
  @Module({
    imports: [
      root({ redis: client, prefix }, context),
      KeywrightModule.forFeature([Login, Note, Quota, Added]),
    ],
    controllers: [NotesController],
    providers: [
      NoteRepository,
      { provide: RequestContext, useValue: context },
      { provide: APP_FILTER, useClass: KeywrightExceptionFilter },
    ],
  })
  class AppModule {
    configure(consumer) {
      consumer.apply((_request, _response, next) => context.run({}, next)).forRoutes('*');
    }
  }
  const served = await serve({ imports: [AppModule] });
  const store = served.app.get(Store);
  for (const [i, tenantId] of TENANTS.entries()) {
    await store.repository(Login).insert({ id: `t${i}`, tenantId });
    await store.scope(tenantId).repository(Quota).insert({ id: 1, left: 3 });
  }
  return { ...served, store, context, notes: served.app.get(NoteRepository) };
}

describe.each(topologies)('on %s', (topology) => {
  test.each(Object.keys(roots))(
    'concurrent transactions stay in the tenant that a guard found: %s',
    async (root) => {
      const { url, store } = await start(topology, roots[root]);
      await Promise.all(
        TENANTS.map(async (tenantId, i) => {
          const add = (id) => request(url, 'POST /notes', { id, text: `of ${i}` }, `t${i}`);
          const answers = await Promise.all(range(4).map(add));
          expect(answers.map(({ status }) => status).sort()).toEqual([201, 201, 201, 400]);
          const expected = range(4)
            .filter((id) => answers[id].status === 201)
            .map((id) => ({ tenantId, id, text: `of ${i}` }));
          const notes = store.scope(tenantId).repository(Note);
          expect(await notes.find({ orderBy: { id: 'asc' } })).toEqual(expected);
          const added = store.scope(tenantId).counter('added', { group: 'notes' });
          expect(await added.get('notes')).toBe(3);
          const shown = await request(url, `GET /notes/${expected[0].id}`, undefined, `t${i}`);
          expect(shown.body).toEqual(expected[0]);
        }),
      );
    },
  );
});

test('the tenant outlasts a body that arrives in pieces, and an upload', async () => {
  const { url } = await start();
  async function* inPieces(text) {
    yield Buffer.from(text.slice(0, 5));
    await sleep(20);
    yield Buffer.from(text.slice(5));
  }
  const bodies = TENANTS.map((_, i) => {
    const headers = { authorization: `Bearer t${i}` };
    if (i % 2) {
      const body = inPieces(JSON.stringify({ id: 1, text: `of ${i}` }));
      return { body, duplex: 'half', headers: { ...headers, 'content-type': 'application/json' } };
    }
    const body = new FormData();
    body.set('file', new Blob([Buffer.alloc(300_000)]));
    body.set('id', '1');
    body.set('text', `of ${i}`);
    return { body, headers };
  });
  const post = async (init) => (await fetch(`${url}/notes`, { method: 'POST', ...init })).json();
  expect(await Promise.all(bodies.map(post))).toEqual(
    TENANTS.map((tenantId, i) => ({ tenantId, id: 1, text: `of ${i}` })),
  );
});

test("no tenant, or another's data, is a neutral 403 that the log explains", async () => {
  const { url, logged, store } = await start();
  const refusal = {
    status: 403,
    body: {
      statusCode: 403,
      error: 'Forbidden',
      code: 'ScopeError',
      message: 'The request has no access to this data.',
    },
  };
  const foreign = { id: 1, text: 'a', tenantId: 'ACME' };
  expect(await request(url, 'POST /notes', foreign, 't0')).toEqual(refusal);
  // The connection is kept alive, and must not keep the tenant of its last request.
  expect(await request(url, 'GET /unguarded')).toEqual(refusal);
  expect(logged.map(([line]) => line)).toEqual([
    expect.stringContaining('names another tenant'),
    expect.stringContaining('no current scope'),
  ]);
  expect(String(logged)).not.toMatch(/acme/i);
  expect(await store.acrossScopes().repository(Note).count()).toBe(0);
});

test('work outside a request has no tenant until it names one', async () => {
  const { url, store, context, notes } = await start();
  await request(url, 'POST /notes', { id: 1, text: 'request' }, 't0');
  await expect(notes.count()).rejects.toThrow(ScopeError);

  await context.run({ tenant: 'ACME' }, () => notes.insert({ id: 1, text: 'job' }));
  await context.run({ tenant: 'ACME' }, () =>
    store.scope('ac').repository(Note).insert({ id: 1, text: 'scope' }),
  );
  const all = await store.acrossScopes().repository(Note).find();
  expect(Object.fromEntries(all.map(({ tenantId, text }) => [tenantId, text]))).toEqual({
    acme: 'request',
    ACME: 'job',
    ac: 'scope',
  });
});

// A streamed response pulls its rows from the socket's events, where the request's context is gone.
test.each([{}, { tenant: 'ACME' }])(
  'an iterator keeps the tenant of its call when it is read under %j',
  async (reader) => {
    const { store, context, notes } = await start();
    for (const tenant of ['acme', 'ACME']) {
      await store.scope(tenant).repository(Note).insert({ id: 1, text: tenant });
    }
    const rows = context.run({ tenant: 'acme' }, () => notes.iterate());
    const texts = [];
    await context.run(reader, async () => {
      for await (const { text } of rows) texts.push(text);
    });
    expect(texts).toEqual(['acme']);
  },
);
