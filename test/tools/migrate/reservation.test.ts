/** A build meets a value that is reserved for the very record that it is working on. */
import { Index } from 'keywright';
import { Claim, reservedText } from '../../../src/records/claims/claim';
import { until } from '../../support/servers';
import { afterTest, sandbox } from '../../support/store';
import { rowOf, text, user } from './versions';

/** One record, and the missing claim on its value, which lies in another partition. */
async function unbuilt() {
  const box = await sandbox('cluster');
  const Old = user({ partitions: 3 });
  const Next = user({ partitions: 3 }, { country: [text(3), Index({ unique: true })] });
  const users = (await box.open([Old])).repository(Old) as any;
  await users.insert(rowOf(0));
  const store = await box.open([Next], { migrating: true });
  const { layout } = store.sessions.of(Next).table;
  const claim = ['CN', 'DE', 'FR', 'JP', 'US']
    .map((value) => new Claim(layout, layout.indexNamed('country')!, value))
    .find(({ partition }) => partition !== layout.partitions.of('0'))!;
  await users.update(0, { country: claim.value });
  await box.client.del(claim.location.key);
  const expectBuilt = async () => {
    expect(await store.check()).toEqual({ records: 1, problems: [] });
    expect(await box.client.get(claim.location.key)).toBe('0');
  };
  return { box, users, store, own: store.repository(Next) as any, claim, expectBuilt };
}

test('it claims the value although the write that reserved it fails', async () => {
  const { users, store, claim, expectBuilt } = await unbuilt();
  const { read, swap } = Claim.prototype;
  let [reserved, seen] = [false, false];
  afterTest(() => jest.restoreAllMocks());
  jest.spyOn(Claim.prototype, 'read').mockImplementation(async function (this: Claim) {
    const state = await read.call(this);
    seen ||= state?.reserved === true;
    return state;
  });
  // The writer frees its reservation only once the build has seen it.
  jest.spyOn(Claim.prototype, 'swap').mockImplementation(async function (this: Claim, ...args) {
    if (this.value === claim.value && args[1] === null) {
      reserved = true;
      await until('the build has seen the reservation', async () => seen);
    }
    return swap.apply(this, args);
  });
  // With an email that is free, the insert gets as far as finding that its id is taken.
  const insert = users.insert({ ...rowOf(0), email: 'new@example.com', country: claim.value });
  const failed = expect(insert).rejects.toMatchObject({ name: 'DuplicateKeyError' });
  await until('the value is reserved', async () => reserved);
  await Promise.all([store.migrate(), failed]);
  await expectBuilt();
});

test('it claims the value although another build that reserved it is overtaken', async () => {
  const { own, store, claim, expectBuilt } = await unbuilt();
  const { swap } = Claim.prototype;
  let [reserved, migrated] = [false, false];
  afterTest(() => jest.restoreAllMocks());
  jest.spyOn(Claim.prototype, 'swap').mockImplementation(async function (this: Claim, ...args) {
    const swapped = await swap.apply(this, args);
    if (this.value === claim.value && !reserved) {
      reserved = true;
      await until('the migration has finished', async () => migrated);
    }
    return swapped;
  });
  // The first write of a value of an unbuilt index starts a build of its own.
  const insert = own.insert({ ...rowOf(1), country: 'ZZ' });
  await until('the value is reserved', async () => reserved);
  await store.migrate().finally(() => (migrated = true));
  await insert;
  await own.delete(1);
  await expectBuilt();
});

test('it settles the reservation of a writer that has died', async () => {
  const { box, store, claim, expectBuilt } = await unbuilt();
  await box.client.set(claim.location.key, reservedText('0', 'abcdefgh'));
  await store.migrate();
  await expectBuilt();
});
