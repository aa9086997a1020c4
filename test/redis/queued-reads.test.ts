import { connect } from '../../src/redis/connect';
import { Connection } from '../../src/redis/connection';
import { afterTest } from '../support/store';
import { ownServer } from './entities';

test('a read outlasts its timeout only while those ahead of it are being answered', async () => {
  const connection = new Connection(await connect((await ownServer()).url, 10_000), 1000);
  afterTest(() => connection.close());
  const pause = (seconds) => connection.call('blpop', ['nothing', String(seconds)]);
  expect(await Promise.all([0.2, 0.2, 0.2, 0.2, 0.2, 0.2, 0.2].map(pause))).toEqual(
    new Array(7).fill(null),
  );
  await expect(pause(30)).rejects.toThrow(/out of reach/);
});
