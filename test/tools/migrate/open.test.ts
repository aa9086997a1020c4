import { until } from '../../support/servers';
import { sandbox } from '../../support/store';
import { rowOf, text, user } from './versions';

describe.each([{}, { storage: 'protobuf' }, { buckets: 2 }])('with %j', (options) => {
  test('safe changes just work, and an older class keeps what a newer one wrote', async () => {
    const box = await sandbox();
    const Old = user(options);
    const old = (await box.open([Old])).repository(Old) as any;
    await old.insert(rowOf(1));
    const fields = {
      country: null,
      land: text(3, { name: 'country' }),
      nick: text(10, { optional: true }),
      plan: text(11),
    };
    const New = user({ ...options, defaults: { plan: 'free' } }, fields);
    const store = await box.open([New]);
    const users = store.repository(New) as any;
    expect(await users.findById(1)).toMatchObject({ land: 'DE', plan: 'free' });
    await users.update(1, { nick: 'n', plan: 'paid' });
    await old.replace({ ...rowOf(1), country: 'US' });
    expect(await users.findById(1)).toMatchObject({ land: 'US', nick: 'n', plan: 'paid' });
    expect(await store.migrate()).toEqual({ steps: [], problems: [] });
  });

  test('an unsafe change is refused before anything is stored', async () => {
    const box = await sandbox();
    await box.open([user(options)]);
    const stored = () => box.client.get(`${box.prefix}:{user}:meta:schema`);
    const before = await stored();
    const New = user(options, { score: text(4), nick: text(10) });
    await expect(box.open([New])).rejects.toMatchObject({
      name: 'SchemaError',
      problems: [expect.stringContaining('changed its type'), expect.stringContaining('required')],
    });
    await box.open([New], { migrating: true });
    expect(await stored()).toBe(before);
  });
});

test.each([{ prefx: 'shop' }, { validator: () => [] }, { migrating: 'yes' }])(
  'a store does not open with %j',
  async (options) => {
    const box = await sandbox();
    await expect(box.open([user()], options)).rejects.toMatchObject({
      name: 'ValidationError',
      message: expect.stringContaining(Object.keys(options)[0]),
    });
    expect(await box.keys()).toEqual([]);
  },
);

test('a migration stores the settings that need none, and a second changes nothing', async () => {
  const box = await sandbox();
  await box.open([user()]);
  const store = await box.open([user({ ttl: 60 }, { score: { type: 'int', tag: 4, max: 9 } })]);
  const stored = () => box.client.get(`${box.prefix}:{user}:meta:schema`);
  await store.migrate();
  const text = await stored();
  const { ttl, fields } = JSON.parse(text).schema;
  expect([ttl, fields[3].max]).toEqual([60, '9']);
  await store.migrate();
  expect(await stored()).toBe(text);
});

test('the store that converted an entity sweeps it without being used', async () => {
  const box = await sandbox();
  const Old = user();
  const old = await box.open([Old]);
  await old.repository(Old).insert(rowOf(1), { ttl: 1 });
  await old.close();
  await (await box.open([user({ storage: 'protobuf' })], { migrating: true })).migrate();
  const swept = async () => (await box.keys()).every((key) => /:meta:(?!note)/.test(key));
  await until('only bookkeeping is left', swept);
});
