import fc from 'fast-check';
import { AfterDelete } from 'keywright';
import { family, openFamily, rows } from '../relations/family';
import { sandbox } from '../../support/store';

const id = fc.integer({ min: 1, max: 4 });
const kinds = ['insert', 'replace', 'update', 'delete', 'addParent', 'deleteParent'];
const call = fc.record({
  kind: fc.constantFrom(...kinds),
  id,
  parentId: id,
  inTransaction: fc.boolean(),
});

function perform({ kind, id, parentId }, parents, children) {
  if (kind === 'addParent') return parents.replace({ id });
  if (kind === 'deleteParent') return parents.delete(id);
  if (kind === 'update') return children.update(id, { parentId });
  return children[kind](kind === 'delete' ? id : { id, parentId });
}

test.each(['cascade', 'setNull'])(
  'replaying the events of concurrent calls gives the records, under %s',
  async (rule) => {
    const classes = family(rule, {}, { events: { values: true } });
    const { store, parents, children } = await openFamily(await sandbox(), classes);
    const feed = await children.events();
    const replica = new Map();
    const property = fc.asyncProperty(fc.array(call, { maxLength: 20 }), async (calls) => {
      await Promise.allSettled(
        calls.map((one) =>
          one.inTransaction
            ? store.transaction((tx) =>
                perform(one, tx.repository(classes[0]), tx.repository(classes[1])),
              )
            : perform(one, parents, children),
        ),
      );
      await children.replace({ id: 9, parentId: null });
      for await (const { kind, id, entity } of feed) {
        expect(replica.has(id)).toBe(kind !== 'insert');
        if (kind === 'delete') replica.delete(id);
        else replica.set(id, entity);
        if (id === 9) break;
      }
      expect([...replica.values()].sort((a, b) => a.id - b.id)).toEqual(await children.find());
    });
    await fc.assert(property, { seed: 6, numRuns: 30 });
  },
);

test("a cascade runs its children's hooks, and a repair gives no event", async () => {
  const box = await sandbox();
  const classes = family('cascade', {}, { events: true });
  const gone: number[] = [];
  classes[1].prototype.tell = function () {
    gone.push(this.id);
  };
  AfterDelete(classes[1].prototype, 'tell');
  const { store, parents, children } = await openFamily(box, classes);
  await parents.insert({ id: 1 });
  await children.insertMany(rows(2, () => ({ parentId: 1 })));
  await box.client.del((await box.keys()).filter((key) => key.includes('idx:parentId')));
  await store.check({ repair: true });
  expect(await box.client.xlen(`${box.prefix}:{child}:meta:events`)).toBe(2);
  await parents.delete(1);
  expect(gone.sort()).toEqual([1, 2]);
});
