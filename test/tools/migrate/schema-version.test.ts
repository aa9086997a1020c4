import { importRecords, Index } from 'keywright';
import { dumpLines } from '../../../src/tools/dump/dump';
import { restore } from '../../../src/tools/dump/restore';
import { migrateTables } from '../../../src/tools/migrate/migrate';
import { openStoredTables } from '../../../src/tools/stored-tables';
import { Post } from '../../format/1/classes';
import { load } from '../../format/commands';
import { define } from '../../schema/define';
import { until } from '../../support/servers';
import { sandbox } from '../../support/store';
import { dump, restored } from '../dump/text';

const toCents = { entity: 'item', version: 1, up: (one) => ({ ...one, price: one.price * 100 }) };
const addFee = { entity: 'item', version: 2, up: (one) => ({ ...one, price: one.price + 5 }) };
const refusal = (text) => ({ name: 'SchemaError', message: expect.stringContaining(text) });

const entryOf = async ({ client, prefix }, name = 'item') =>
  JSON.parse(await client.get(`${prefix}:{${name}}:meta:schema`));

describe.each(['hash', 'protobuf'])('stored as %s', (storage) => {
  const item = (schemaVersion?, fields = {}, options = {}) =>
    define(
      { price: [{ type: 'int', tag: 2 }, Index], ...fields },
      { name: 'item', storage, schemaVersion, ...options },
    );

  async function open(box, target, options = {}) {
    const store = await box.open([target], options);
    return { store, target, items: store.repository(target) };
  }

  async function filled(schemaVersion?) {
    const box = await sandbox();
    const old = await open(box, item(schemaVersion));
    await old.items.insert({ id: 1, price: 999 });
    return { box, old };
  }

  async function toVersion1(box) {
    const next = await open(box, item(1), { migrating: true });
    await next.store.migrate({ transforms: [toCents] });
    return next;
  }

  test('a fresh database does not run old transforms', async () => {
    const { box, old } = await filled(1);
    expect(await old.store.migrate({ transforms: [toCents] })).toEqual({ steps: [], problems: [] });
    expect(await old.items.findById(1)).toEqual({ id: 1, price: 999 });
    const entry = await entryOf(box);
    expect(entry).toMatchObject({ format: 2, version: 1 });
    expect(entry.schema).not.toHaveProperty('schemaVersion');
  });

  test('a class that is ahead waits for a migration that reaches its version', async () => {
    const { box } = await filled();
    await expect(box.open([item(2)])).rejects.toMatchObject(refusal('`migrating: true`'));
    const { store, items } = await open(box, item(2), { migrating: true });
    await expect(items.findById(1)).rejects.toMatchObject(refusal('at version 0'));
    await expect(items.insert({ id: 2, price: 1 })).rejects.toMatchObject(refusal('at version 0'));
    for (const options of [{}, { transforms: [toCents] }, { dryRun: true }])
      await expect(store.migrate(options)).rejects.toMatchObject(refusal('version: 2, up'));
    expect(await entryOf(box)).toMatchObject({ format: 1 });
    await store.migrate({ transforms: [toCents, addFee] });
    expect(await items.findById(1)).toEqual({ id: 1, price: 99905 });
    expect(await entryOf(box)).toMatchObject({ format: 2, version: 2 });
  });

  test('a transform above the class is refused before any entity is migrated', async () => {
    const { box } = await filled();
    const store = await box.open([define({}, { ttl: 5 }), item()]);
    await box.open([define({})]).then((other) => other.migrate());
    await expect(store.migrate({ transforms: [toCents] })).rejects.toMatchObject(
      refusal("@Entity('item', { schemaVersion: 1 })"),
    );
    expect((await entryOf(box, 'thing')).schema.ttl).toBeUndefined();
  });

  test('a transform that is blocked leaves the format at 1', async () => {
    const { box, old } = await filled();
    const { store } = await open(box, item(1), { migrating: true });
    const report = await store.migrate({ transforms: [{ ...toCents, up: () => ({}) }] });
    expect(report.problems).toHaveLength(1);
    expect(await entryOf(box)).toMatchObject({ format: 1 });
    await old.items.insert({ id: 2, price: 1 });
  });

  test.each(['was running', 'opens later'])(
    'a class that is behind and %s only reads',
    async (when) => {
      const { box, old } = await filled();
      const next = await toVersion1(box);
      const before = await entryOf(box);
      const extra = { note: [{ type: String, tag: 3, optional: true }, Index({ unique: true })] };
      const { store, items, target } =
        when === 'was running' ? old : await open(box, item(0, extra));
      await box.client.hset(`${box.prefix}:legacy:7`, 'price', '3');
      const writes = [
        () => items.insert({ id: 2, price: 1 }),
        () => items.upsert({ id: 1, price: 1 }),
        () => items.update(1, { price: 1 }),
        async () => items.save(Object.assign(await items.findById(1), { price: 1 })),
        () => items.increment(1, 'price'),
        () => items.expire(1, 60),
        () => items.delete(1),
        () => items.deleteAll(),
        () => items.updateMany({ where: { price: { gt: 0 } } }, { price: 1 }),
        () =>
          items
            .insertMany([{ id: 2, price: 1 }])
            .catch((error) => Promise.reject(error.cause ?? error)),
        () => store.transaction((tx) => tx.repository(target).update(1, { price: 1 })),
        () =>
          importRecords(store, target, { layout: 'hash', pattern: `${box.prefix}:legacy:{id}` }),
        () => store.migrate({ drop: true }),
      ];
      for (const write of writes)
        await expect(write()).rejects.toMatchObject(refusal('{ schemaVersion: 1 }'));

      const all = [{ id: 1, price: 99900 }];
      expect(await items.find({ where: { price: { gt: 0 } } })).toEqual(all);
      expect(await store.transaction((tx) => tx.repository(target).findById(1))).toEqual(all[0]);
      expect(await entryOf(box)).toEqual(before);

      await next.items.insert({ id: 3, price: 1 }, { ttl: 0.05 });
      await next.store.close();
      await until('the expired record is swept', async () => (await items.count()) === 1);
      expect(await store.check()).toEqual({ records: 1, problems: [] });
    },
  );

  test('a dump and a restore keep the version and say the format', async () => {
    const { box, old } = await filled();
    const first = await dump(old.store);
    const second = await dump((await toVersion1(box)).store);
    expect([first, second].map((text) => JSON.parse(text.split('\n')[0]).format)).toEqual([1, 2]);
    await expect(restored(old.store, first)).rejects.toMatchObject(refusal('transforms up to 0'));

    for (const [text, format] of [
      [first, 1],
      [second, 2],
    ] as const) {
      const other = await sandbox();
      expect(await restored(await other.open([]), text)).toMatchObject({ restored: 1 });
      expect(await entryOf(other)).toMatchObject({ format });
      expect(await (await toVersion1(other)).items.findById(1)).toEqual({ id: 1, price: 99900 });
    }
    const newer = second.replace('"format":2', '"format":3');
    await expect(restored(old.store, newer)).rejects.toThrow('upgrade Keywright');
  });

  test('a transform stops a dump or a restore that is under way', async () => {
    const { box, old } = await filled();
    const [head, section, record] = (await dump(old.store)).split('\n');
    const lines = dumpLines(await openStoredTables(old.store.context), () => undefined);
    await lines.next();
    async function* input() {
      yield Buffer.from(`${head}\n${section}\n`);
      await toVersion1(box);
      yield Buffer.from(`${record}\n`);
    }
    await expect(restore(old.store.context, input(), { overwrite: true })).rejects.toMatchObject(
      refusal('have had transform 1'),
    );
    await lines.next();
    await expect(lines.next()).rejects.toThrow('changed during the dump');
  });

  test('with no class, a migration finishes a conversion and follows its version', async () => {
    const { box, old } = await filled();
    const { store, items } = await open(box, item(1, {}, { partitions: 2 }), { migrating: true });
    const onProgress = ({ step }) => {
      if (step === 'clear') throw new Error('stopped');
    };
    await expect(store.migrate({ transforms: [toCents], onProgress })).rejects.toThrow('stopped');
    expect(await entryOf(box)).toMatchObject({ format: 2 });
    await migrateTables(await openStoredTables(old.store.context));
    expect(await entryOf(box)).toMatchObject({ version: 1, schema: { partitions: 2 } });
    expect(await items.findById(1)).toEqual({ id: 1, price: 99900 });
  });
});

test('an entity that was transformed in format 1 stays in it', async () => {
  const box = await sandbox();
  await load(box.client, 1, box.prefix);
  const store = await box.open([Post]);
  await store.migrate({ drop: true });
  await store.repository(Post).insert({ id: 2, title: 'Locks' });
  expect(await entryOf(box, 'post')).toMatchObject({ format: 1, version: 1 });
});

test.each([-1, 1.5, '1'])('the schemaVersion %p is refused', async (schemaVersion) => {
  const opening = (await sandbox()).open([define({}, { schemaVersion })]);
  await expect(opening).rejects.toMatchObject(refusal('a whole number, 0 or more'));
});
