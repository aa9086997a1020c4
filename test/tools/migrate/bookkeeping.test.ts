import { importRecords, PrimaryKey } from 'keywright';
import { define } from '../../schema/define';
import { sandbox } from '../../support/store';

const thing = (options = {}) =>
  define(
    { id: PrimaryKey({ type: 'int', tag: 1, generate: 'sequence' }), n: { type: 'int', tag: 2 } },
    options,
  );

test.each([{ storage: 'protobuf' }, { partitions: 3, buckets: 2 }, { group: 'thing' }])(
  'a conversion to %j keeps the sequence and the marks of imports',
  async (options) => {
    const box = await sandbox();
    const source = { layout: 'hash', pattern: `${box.prefix}:old:{id}` } as const;
    await box.client.hset(`${box.prefix}:old:1`, 'n', '1');
    const Old = thing();
    const old = await box.open([Old]);
    await importRecords(old, Old, source);
    const { id: last }: any = await old.repository(Old).insert({ n: 2 });
    await old.repository(Old).deleteAll();

    const New = thing(options);
    const store = await box.open([New], { migrating: true });
    await store.migrate();
    expect(await importRecords(store, New, source)).toMatchObject({ imported: 0, skipped: 1 });
    expect(await store.repository(New).insert({ n: 3 })).toEqual({ id: last + 1, n: 3 });
  },
);
