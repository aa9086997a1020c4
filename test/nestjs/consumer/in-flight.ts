// Closes an application while a request is in its handler, and then leaves the process to end.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Get, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Entity, PrimaryKey, Repository } from 'keywright';
import { InjectRepository, KeywrightModule } from 'keywright/nestjs';

@Entity('visit')
class Visit {
  @PrimaryKey id!: number;
}

const steps = new EventTarget();

@Controller()
class Visits {
  constructor(@InjectRepository(Visit, 'log') private readonly visits: Repository<Visit>) {}

  @Get()
  async visit() {
    const closing = once(steps, 'closing');
    steps.dispatchEvent(new Event('entered'));
    await closing;
    // Long enough for a store that closed too early to have done so.
    await sleep(100);
    return this.visits.insert({ id: 1 });
  }

  beforeApplicationShutdown() {
    steps.dispatchEvent(new Event('closing'));
  }
}

@Module({
  imports: [
    KeywrightModule.forRootAsync({
      name: 'log',
      useFactory: async () => ({ redis: process.env.REDIS_URL!, prefix: 'in-flight' }),
    }),
    KeywrightModule.forFeature([Visit], 'log'),
  ],
  controllers: [Visits],
})
class App {}

async function main() {
  const app = await NestFactory.create(App, { logger: ['error'] });
  await app.listen(0, '127.0.0.1');
  const url = await app.getUrl();
  const entered = once(steps, 'entered');
  const answer = fetch(url, { headers: { connection: 'close' } }).then((reply) => reply.text());
  await entered;
  await app.close();
  console.log(await answer);
}

void main();
