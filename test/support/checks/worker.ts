import { startRedis } from '../servers';

process.on('message', async (request) => {
  if (request === 'ioredis') process.send!(require.resolve('ioredis'));
  if (request === 'server') {
    const { port, dir } = await startRedis();
    process.send!({ port, dir });
  }
});
