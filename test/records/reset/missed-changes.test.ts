/** Resets that meet stores which opened, or last called, on the other side of a change. */
import fc from 'fast-check';
import { Index } from 'keywright';
import { family } from '../../orm/relations/family';
import { define } from '../../schema/define';
import { startRedis } from '../../support/servers';
import { expectDeclared, indexedUser, item, plainUser, toCents, user, world } from './world';

let server, box;
beforeAll(async () => (server = await startRedis()));
afterAll(() => server.stop());
beforeEach(() => void (box = world([server])));

const taken = { name: 'UniqueViolationError' };
const text = { type: String, optional: true };

describe('a snapshot from before a drop', () => {
  async function droppedAndBack() {
    const before = await box.open(indexedUser());
    await before.records.insert(user(1));
    const goBack = await box.snapshot();
    const dropper = await box.open(plainUser());
    await dropper.store.migrate({ drop: true });
    await goBack();
    return { before, dropper, after: await box.open(indexedUser()), goBack };
  }

  test('leaves the index to a store that opened after the drop, in any order', async () => {
    const step = fc.constantFrom('dropper', 'before', 'after', 'back', 'flush');
    const property = fc.asyncProperty(fc.array(step, { maxLength: 7 }), async (order) => {
      box = world([server]);
      const { goBack, ...stores } = await droppedAndBack();
      for (const next of [...order, 'dropper']) {
        if (next === 'flush') await server.call('FLUSHALL');
        else await (next === 'back' ? goBack() : stores[next].records.count());
      }
      await stores.after.records.upsert(user(1));
      for (const { records } of Object.values(stores)) {
        await expect(records.insert({ id: 2, email: 'u1' })).rejects.toMatchObject(taken);
      }
      await expectDeclared(stores.after);
      await Promise.all(Object.values(stores).map(({ store }) => store.close()));
    });
    const examples: any = [[[]], [['flush', 'after']], [['flush', 'before', 'after']]];
    await fc.assert(property, { seed: 14, numRuns: 30, examples });
  });

  test('does not keep the index from being dropped once more', async () => {
    const { dropper, after } = await droppedAndBack();
    await dropper.records.count();
    await after.records.count();
    const goBack = await box.snapshot();
    await dropper.store.migrate({ drop: true });
    await goBack();
    await dropper.records.count();
    await after.records.insert({ id: 2, email: 'u1' });
    expect(await box.states()).toEqual({});
  });

  test('leaves a definition to a store that opened after it was replaced', async () => {
    const withEmail = (unique) => define({ email: [text, Index({ unique })] }, { name: 'user' });
    await (await box.open(withEmail(true))).records.insert({ id: 1, email: 'a' });
    const goBack = await box.snapshot();
    const changer = await box.open(withEmail(false), { migrating: true });
    await changer.store.migrate();
    await goBack();
    const after = await box.open(withEmail(true));
    await changer.records.count();
    await expect(after.records.insert({ id: 2, email: 'a' })).rejects.toMatchObject(taken);
    expect((await after.store.check()).problems).toEqual([]);
  });

  test('leaves a delete rule to a store that opened after the drop', async () => {
    await box.open(family('restrict'));
    const goBack = await box.snapshot();
    const unrelated = family('ignore');
    const dropper = await box.open(unrelated);
    await dropper.store.migrate({ drop: true });
    await goBack();
    const classes = family('restrict');
    const { store, records: parents } = await box.open(classes);
    for (const one of unrelated) await dropper.store.repository(one).count();
    await parents.insert({ id: 1 });
    await store.repository(classes[1]).insert({ id: 1, parentId: 1 });
    expect((await box.entry('child')).schema.relations).toMatchObject([{ onDelete: 'restrict' }]);
    await expect(dropper.records.delete(1)).rejects.toMatchObject({ name: 'ConflictError' });
  });
});

describe('a flush, and a store that missed a conversion comes first', () => {
  const note = (fields, options = {}) =>
    define({ title: { ...text, tag: 2 }, ...fields }, { name: 'note', ...options });
  const fieldNames = async () =>
    (await box.entry('note')).schema.fields.map(({ name }) => name).sort();
  const transforms = [{ entity: 'note', version: 1, up: (one) => one }];

  test.each([
    ['is behind', { draft: text }, 1],
    ['does not declare the field', {}, 0],
  ])('a dropped field stays dropped if that store %s', async (_, fields, schemaVersion) => {
    await box.open(note({ draft: text }));
    const stale = await box.open(note(fields));
    const dropper = await box.open(note({}, schemaVersion ? { schemaVersion } : {}), {
      migrating: true,
    });
    await dropper.store.migrate({ drop: true, transforms: transforms.slice(0, schemaVersion) });
    await server.call('FLUSHALL');
    await stale.records.count();
    await dropper.records.insert({ id: 1 });
    await stale.records.count();
    expect(await fieldNames()).toEqual(['id', 'title']);
  });

  test('a field that was added since, or that records may hold, is kept', async () => {
    for (const written of [false, true]) {
      box = world([server]);
      const stale = await box.open(note({ draft: text }));
      const dropper = await box.open(note({}));
      await dropper.store.migrate({ drop: true });
      await server.call('FLUSHALL');
      await (written ? stale.records.insert({ id: 1, draft: 'a' }) : stale.records.count());
      await box.open(note({ tag: [text, Index] }));
      await dropper.records.count();
      expect(await fieldNames()).toEqual([...(written ? ['draft'] : []), 'id', 'tag', 'title']);
      expect(Object.keys(await box.states('note'))).toEqual(['tag']);
    }
  });

  test('its write stops the newer class, with the cause and a way out that works', async () => {
    const stale = await box.open(item());
    const { store, records } = await box.open(item(1), { migrating: true });
    await store.migrate({ transforms: [toCents] });
    await server.call('FLUSHALL');
    await stale.records.insert({ id: 1, price: 19.99 });
    await expect(records.count()).rejects.toThrow(/^Redis was flushed.*store\.migrate/);
    await (await box.open(item(1), { migrating: true })).store.migrate({ transforms: [toCents] });
    expect(await records.find()).toEqual([{ id: 1, price: 1999 }]);
    await expect(stale.records.insert({ id: 2, price: 5 })).rejects.toThrow('transform 1');
  });

  test('a change of storage is restored while there are no records', async () => {
    const stale = await box.open(note({}));
    const next = await box.open(note({}, { storage: 'protobuf' }), { migrating: true });
    await next.store.migrate();
    await server.call('FLUSHALL');
    await stale.records.count();
    await next.records.insert({ id: 1, title: 'a' });
    await expect(stale.records.insert({ id: 2 })).rejects.toThrow('changed its storage');
    expect(await next.records.find()).toEqual([{ id: 1, title: 'a' }]);
  });
});
