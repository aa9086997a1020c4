import fc from 'fast-check';
import { startRedis } from '../../support/servers';
import { expectDeclared, indexedUser, plainUser, user, world } from './world';

let server;
beforeAll(async () => (server = await startRedis()));
afterAll(() => server.stop());

const step = fc.record({
  kind: fc.constantFrom('write', 'write', 'open', 'snapshot', 'go back', 'flush'),
  choice: fc.nat(11),
});

test('what an open class declares holds after any sequence of resets, opens and writes', async () => {
  const property = fc.asyncProperty(
    fc.array(step, { maxLength: 14, size: 'max' }),
    async (steps) => {
      const box = world([server]);
      const old = await box.open(plainUser());
      await old.records.insert(user(1));
      const snapshots = [await box.snapshot()];
      const declaring = await box.open(indexedUser());
      await declaring.store.migrate();
      const stores = [old, declaring];
      for (const [at, { kind, choice }] of steps.entries()) {
        const chosen = stores[choice % stores.length];
        if (kind === 'open') stores.push(await box.open(choice % 2 ? indexedUser() : plainUser()));
        else if (kind === 'snapshot') snapshots.push(await box.snapshot());
        else if (kind === 'go back') await snapshots[choice % snapshots.length]();
        else if (kind === 'flush') await server.call('FLUSHALL');
        else await chosen.records.insert(user(10 + at));
      }
      await expectDeclared(declaring);
      const all = await old.records.count();
      expect(await declaring.records.count({ where: { city: 'Oslo' } })).toBe(all - 1);
      await Promise.all(stores.map(({ store }) => store.close()));
    },
  );
  await fc.assert(property, { seed: 14, numRuns: 40 });
});
