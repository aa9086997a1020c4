import { Controller, Get } from '@nestjs/common';
import { HealthCheck, HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { KeywrightHealthIndicator, KeywrightModule } from 'keywright/nestjs';
import { startProxy } from '../support/proxy';
import { standaloneUrl, startCluster, until } from '../support/servers';
import { afterTest } from '../support/store';
import { compile, place, serve } from './app';
import { request } from './request';

@Controller()
class Health {
  constructor(
    private readonly health: HealthCheckService,
    private readonly keywright: KeywrightHealthIndicator,
  ) {}

  @Get()
  @HealthCheck()
  check() {
    return this.health.check([
      () => this.keywright.pingCheck('main'),
      () => this.keywright.pingCheck('cache', { store: 'cache', timeout: 500 }),
    ]);
  }
}

test('Terminus reports each store as its Redis stalls and comes back', async () => {
  const proxy = await startProxy(standaloneUrl());
  afterTest(() => proxy.stop());
  const { options } = await place();
  const { url } = await serve({
    imports: [
      TerminusModule,
      KeywrightModule.forRoot(options),
      KeywrightModule.forRoot({ ...options, name: 'cache', redis: proxy.url }),
    ],
    controllers: [Health],
  });
  const up = { status: 'up' };
  const healthy = { status: 200, body: { status: 'ok', info: { main: up, cache: up } } };
  expect(await request(url, 'GET /')).toMatchObject(healthy);

  proxy.pause();
  expect(await request(url, 'GET /')).toMatchObject({
    status: 503,
    body: { info: { main: up }, error: { cache: { status: 'down' } } },
  });
  proxy.resume();
  expect(await request(url, 'GET /')).toMatchObject(healthy);
});

test('a Cluster is down while one primary is', async () => {
  const cluster = await startCluster({ args: ['--cluster-node-timeout', 500] });
  afterTest(() => cluster.stop());
  const app = await compile({
    imports: [KeywrightModule.forRoot({ redis: cluster.masters[0].url })],
  });
  const status = async () => (await app.get(KeywrightHealthIndicator).pingCheck('r')).r.status;
  expect(await status()).toBe('up');
  await cluster.masters[2].kill();
  await until('the Cluster is down', async () => (await status()) === 'down');
  await cluster.masters[2].restart();
  await until('the Cluster is up again', async () => (await status()) === 'up');
});
