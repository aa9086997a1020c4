// Runs the shop example on REDIS_URL, or else on a throwaway server.
const { startRedis } = require('./redis-servers');
const { run, script } = require('./run');

async function main() {
  const server = process.env.REDIS_URL ? undefined : await startRedis();
  try {
    run(process.execPath, ['--require', 'tsx/cjs', 'examples/shop/main.ts'], {
      env: {
        ...process.env,
        REDIS_URL: server?.url ?? process.env.REDIS_URL,
        TSX_TSCONFIG_PATH: 'examples/shop/tsconfig.json',
      },
    });
  } finally {
    await server?.stop();
  }
}

script(main);
