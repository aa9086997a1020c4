import { Index } from 'keywright';
import { resolvePolicy } from '../../src/common/policy';
import { explainPlan } from '../../src/query/explain';
import { parseQuery, QUERY_OPTIONS } from '../../src/query/parse';
import { planCount, planQuery } from '../../src/query/planner';
import { QuerySchema } from '../../src/query/query-schema';
import { CompiledSchema } from '../../src/records/compiled-schema';
import { buildEntities } from '../../src/schema/build/entities';
import { defineUser } from '../support/shop';

function querySchema(User, building?: string) {
  const { schema } = buildEntities([User])[0];
  const indexes = schema.indexes.map((index) => ({
    ...index,
    state: index.name === building ? ('building' as const) : ('ready' as const),
  }));
  return new QuerySchema(new CompiledSchema({ ...schema, indexes }, resolvePolicy()));
}

const users = querySchema(defineUser());

/** `sizes` gives the size of each index's scan, by the index's name. */
function plan(input, { sizes = {}, schema = users, ...slice }: any = {}): any {
  const query = parseQuery(schema, input, QUERY_OPTIONS);
  const { offset, limit } = query;
  const all = { offset, limit, readAhead: 0, resumable: false, ...slice };
  return planQuery(schema, query, all, (scan) => sizes[scan.index.name]);
}

/** There is no layout, so these plans are shown to need no read. */
const explain = (query) => explainPlan(undefined as never, users, plan(query));

const named = (name) => ({ index: { name } });
const walkOf = (name) => ({ kind: 'walk', scans: [{ scan: named(name) }] });
const measured = ({ input }) => input.measure.map(({ index }) => index.name).sort();

test.each([
  [{ id: { in: [1, 2] }, score: 1 }, undefined, 'id lookup id, score left, index'],
  [{ email: 'u1', country: 'CN' }, undefined, 'email lookup email, country left, index'],
  [{ email: { startsWith: 'u1' } }, undefined, 'email range email, none left, index'],
  [
    { country: 'CN', score: { gt: 5 } },
    { score: 'desc' },
    'country_score range country+score, none left, index',
  ],
  [{ country: 'CN' }, { score: 'asc' }, 'country_score range country, none left, index'],
  [
    { 'contact.mail': 'a', bio: 'b' },
    undefined,
    'contact.mail range contact.mail, bio left, index',
  ],
  [{}, { id: 'desc' }, 'id scan none, none left, index'],
  [{}, { score: 'asc', bio: 'asc' }, 'score scan none, none left, ties'],
])('%j by %j reads %s', async (where, orderBy, expected) => {
  const { branches, sort } = await explain({ where, orderBy, limit: 5 });
  const names = (conditions) => Object.keys(conditions).join('+') || 'none';
  const described = branches.map(
    ({ index, access, bounds, filter }) =>
      `${index} ${access} ${names(bounds)}, ${names(filter)} left, ${sort}`,
  );
  expect(described).toEqual([expected]);
});

test('each alternative has its own index', async () => {
  const { branches } = await explain({
    where: { OR: [{ email: 'a' }, { score: { lt: 3 } }] },
  });
  expect(branches).toEqual([
    { index: 'email', access: 'lookup', bounds: { email: 'a' }, filter: {} },
    { index: 'score', access: 'range', bounds: { score: { lt: 3 } }, filter: {} },
  ]);
});

test('a lookup holds the ids or the claims to read', () => {
  expect(plan({ where: { id: { in: [2, 1, 2] } } }).input).toMatchObject({
    kind: 'lookup',
    lookup: { unique: undefined, values: ['1', '2'] },
  });
  expect(plan({ where: { email: 'u1' } }).input.lookup).toMatchObject({
    unique: { name: 'email' },
    values: ['u1'],
  });
});

test('an index is used only through the access paths that it offers', () => {
  const { compiled } = querySchema(defineUser());
  Object.assign(compiled.indexNamed('score')!, { accessPaths: [] });
  const query = { where: { score: 1 } };
  expect(plan(query).input).toMatchObject(walkOf('score'));
  expect(() => plan(query, { schema: new QuerySchema(compiled) })).toThrow('No index can narrow');
});

test('of two indexes, the planner asks for both sizes and takes the smaller', () => {
  const query = { where: { note: 'a', tags: { has: 'b' } } };
  expect(measured(plan(query))).toEqual(['note', 'tags']);
  expect(plan(query, { sizes: { note: 3, tags: 200 } }).input).toMatchObject(walkOf('note'));
  expect(plan(query, { sizes: { note: 197, tags: 1 } }).input).toMatchObject(walkOf('tags'));
});

test('few matches are sorted, and many are found along the index of the order', () => {
  const query = { where: { note: 'a' }, orderBy: { score: 'asc' }, limit: 5 };
  const sort = { kind: 'sort', inputs: [named('note')] };
  expect(measured(plan(query))).toEqual(['note', 'score']);
  expect(plan(query, { sizes: { note: 3, score: 200 } }).input).toMatchObject(sort);
  const trial = { kind: 'trial', first: walkOf('score'), fallback: sort };
  const planned = (score) => plan(query, { sizes: { note: 200, score } }).input;
  expect(planned(300)).toMatchObject({ ...trial, likely: 'first', budget: 200 });
  expect(planned(90_000)).toMatchObject({ ...trial, likely: 'fallback', budget: 50 });
});

describe('the first field of a compound index', () => {
  const query = { where: { country: 'CN' }, limit: 20 };
  const atomic = { kind: 'atomicScan', scan: named('country_score') };
  const page = (country_score, id) =>
    plan(query, { resumable: true, sizes: { country_score, id } }).input;

  test('is read atomically by find, which needs no sizes and has a fallback', () => {
    expect(plan(query).input).toMatchObject({
      kind: 'snapshot',
      scan: named('country_score'),
      fallback: { kind: 'deferred', search: { index: 'country_score', resumable: true } },
    });
  });

  test('is paged by id: from the index if matches are rare, else along the id index', () => {
    expect(page(100, 10_000)).toMatchObject({ kind: 'sortIds', scan: atomic.scan });
    const walk = { kind: 'trial', first: walkOf('id') };
    expect(page(5000, 10_000)).toMatchObject({ ...walk, fallback: { kind: 'sortIds' } });
    expect(page(100_000, 1_000_000)).toMatchObject({ ...walk, fallback: { kind: 'refusal' } });
  });

  test('is sorted from an atomic read while that can hold it, and else only if most records match', () => {
    const sorting = (country_score, id, scan = false) =>
      plan({ ...query, scan, orderBy: { bio: 'asc' } }, { sizes: { country_score, id } }).input;
    const byId = { inputs: [{ kind: 'scan', ...named('id') }] };
    expect(sorting(50_000, 1e6)).toMatchObject({ inputs: [atomic] });
    expect(sorting(100_000, 1e6)).toMatchObject({ kind: 'refusal' });
    expect(sorting(100_000, 1e6, true)).toMatchObject(byId);
    expect(sorting(500_000, 1e6)).toMatchObject(byId);
  });
});

test('a position keeps its branch and its index, and later branches start afresh', () => {
  const after = { branch: 0, index: 'tags', key: 'k' };
  const where = { note: 'a', tags: { has: 'b' } };
  const resumed = (index) =>
    plan({ where }, { after: { ...after, index }, sizes: { note: 1, tags: 9 } });
  expect(resumed('tags').input).toMatchObject({ ...walkOf('tags'), search: { after: 'k' } });
  expect(() => resumed('gone')).toThrow('no longer has');
  const OR = [{ score: 1 }, where, { score: 2 }];
  expect(plan({ where: { OR } }, { after: { ...after, branch: 1 } }).input.inputs).toMatchObject([
    { search: { branch: 1, index: 'tags', after: 'k' } },
    { search: { branch: 2, index: '', after: undefined } },
  ]);
});

test('a small offset is read with the result, and a large one is skipped in steps', () => {
  expect(plan({ offset: 10, limit: 5 })).toMatchObject({
    kind: 'limit',
    offset: 10,
    limit: 5,
    input: { search: { limit: 15 } },
  });
  expect(plan({ offset: 5000, limit: 5 })).toMatchObject({
    kind: 'skip',
    count: 2048,
    rest: { offset: 2952, limit: 5, resumable: true },
  });
});

test.each([
  [{}, 'id'],
  [{ country: 'CN' }, 'country_score'],
  [{ tags: { has: 'a' } }, 'tags'],
  [{ tags: { has: { in: ['a', 'b'] } } }, undefined],
  [{ score: 1, bio: 'b' }, undefined],
])('the count of %j comes from the index %s', (where, index) => {
  expect(planCount(users, parseQuery(users, { where }, QUERY_OPTIONS))?.index.name).toBe(index);
});

test('a query with no usable index is refused, unless it allows a scan', () => {
  const query = { where: { bio: 'b' } };
  expect(() => plan(query)).toThrow("@Index(['bio'])");
  expect(plan({ ...query, scan: true }).input).toMatchObject(walkOf('id'));
  const Indexed = defineUser();
  Index(['bio'])(Indexed);
  expect(() => plan(query, { schema: querySchema(Indexed, 'bio') })).toThrow('not built yet');
});
