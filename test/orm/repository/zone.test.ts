import path from 'node:path';
import { runChild } from '../../support/child';
import { standaloneUrl } from '../../support/servers';
import { sandbox } from '../../support/store';

test.each(['hash', 'protobuf'])(
  'a date before 1970 is the same instant in another time zone: %s',
  async (storage) => {
    const { prefix } = await sandbox();
    const run = (action, TZ) =>
      runChild(path.join(__dirname, 'zone.ts'), {
        args: [standaloneUrl(), prefix, storage, action],
        env: { TZ },
      });
    expect(await run('write', 'Asia/Shanghai')).toMatchObject({ code: 0 });
    expect((await run('read', 'America/Los_Angeles')).stdout).toBe('1960-01-01T00:00:00.000Z\n');
  },
);
