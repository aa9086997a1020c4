/** The fixture was written by `keywright dump` of release 0.1.0. If this fails, mend the code. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Index, PrimaryKey } from 'keywright';
import { define } from '../../schema/define';
import { sandbox } from '../../support/store';
import { dump, restored } from './text';

test('a dump of 0.1.0 restores, and is dumped again as that release wrote it', async () => {
  const file = readFileSync(join(__dirname, 'release-0.1.0.jsonl'), 'utf8');
  const box = await sandbox();
  const empty = await box.open([]);
  expect(await restored(empty, file)).toEqual({
    restored: 2,
    unchanged: 0,
    expired: 0,
    rejected: 0,
    lines: [],
  });
  expect(await dump(empty)).toBe(file);

  const User = define(
    {
      id: PrimaryKey({ type: 'int', generate: 'sequence' }),
      email: [Index({ unique: true }), { type: String }],
      photo: { type: Buffer, optional: true },
    },
    { name: 'user' },
  );
  const users = (await box.open([User])).repository(User) as any;
  expect(await users.findOne({ where: { email: 'ann@x.org' } })).toMatchObject({
    id: 1,
    photo: Buffer.from([0xc3, 0x28]),
  });
  expect((await users.insert({ email: 'new@x.org' })).id).toBe(4);
});
