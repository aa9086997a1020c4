import { Module } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Entity, Field, Index, PrimaryKey } from 'keywright';
import { standaloneUrl } from '../support/servers';
import { afterTest, sandbox } from '../support/store';

@Entity('user')
export class User {
  @PrimaryKey id!: number;
  @Index({ unique: true }) email!: string;
  @Field({ type: String, optional: true }) note?: string;
}

@Entity('order')
export class Order {
  @PrimaryKey id!: number;
}

/** Store options for a prefix of its own on the shared server, and the keys found there. */
export async function place() {
  const { prefix, keys, client } = await sandbox();
  return { options: { redis: standaloneUrl(), prefix }, prefix, keys, client };
}

export function moduleOf(metadata) {
  @Module(metadata)
  class Feature {}
  return Feature;
}

/** A logger that keeps its warnings and errors. */
export function recorder() {
  const lines: unknown[][] = [];
  const keep = (...parts) => void lines.push(parts);
  return { lines, log() {}, warn: keep, error: keep };
}

/** Builds an application without a server. It is closed after the test. */
export async function compile(metadata, logger = recorder()) {
  const app = await Test.createTestingModule(metadata).setLogger(logger).compile();
  afterTest(() => app.close());
  return app;
}

/** Serves an application on loopback until the test ends. */
export async function serve(metadata, configure: (app) => unknown = () => {}) {
  const logger = recorder();
  const built = await Test.createTestingModule(metadata).compile();
  const app = built.createNestApplication({ logger });
  configure(app);
  await app.listen(0, '127.0.0.1');
  afterTest(() => app.close());
  return { app, logged: logger.lines, url: await app.getUrl() };
}
