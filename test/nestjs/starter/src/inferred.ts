// Compiled, never run: the declaration of each export spells out an inferred type.
import { Entity, Field, Index, UNSET } from 'keywright';
import type { OrderBy, Patch, Query, Repository, Store, Transaction, Where } from 'keywright';
import { defineStructure, KeywrightModule, toHttpException } from 'keywright/nestjs';
import type { KeywrightHealthIndicator } from 'keywright/nestjs';
import { Author, Invoice, Post } from './entities';

declare const store: Store;
declare const tx: Transaction;
declare const posts: Repository<Post>;
declare const authors: Repository<Author>;

export async function records() {
  const post = await posts.findByIdOrFail('a', { include: ['author'] });
  const { name, ...rest } = post.author;
  const author = await authors.findOneOrFail({ select: ['address'], include: ['posts'] });
  return {
    fields: [post.id, post.views, post.tags, post.created, post.author, author.posts] as const,
    copies: [{ ...post }, { ...post.author }, { ...author }, { ...author.address }] as const,
    name,
    rest,
    page: { ...(await posts.findPage({ limit: 1, select: ['views'], include: ['author'] })) },
    all: posts.iterate({ include: ['author'] }),
    tree: await authors.find({
      include: { posts: { select: ['views'], limit: 1, include: { author: true } } },
    }),
    views: await posts.increment('a', 'views'),
    plan: await posts.explain(),
  };
}

export function inputs(query: Query<Post>, where: Where<Post>, patch: Patch<Post>) {
  const orderBy: OrderBy<Post> = { views: 'asc' };
  return { ...query, filter: { ...where }, patch: { ...patch }, order: orderBy, unset: UNSET };
}

export async function events() {
  for await (const event of await posts.events()) {
    if (event.kind === 'update') return { event, copy: { ...event }, changed: event.changed };
  }
  for await (const event of await posts.consume({ group: 'a' })) {
    if (event.kind === 'expire') return { expired: event };
  }
}

export async function structures() {
  const held = await store.lock('a').acquire(1);
  return {
    message: await store.queue('a', { type: Author }).take(1),
    joined: [
      tx.structure(held),
      tx.structure(store.cache('a', { type: Date })),
      tx.structure(store.counter('a')),
      tx.structure(store.map<Post>('a')),
      tx.structure(store.list('a')),
      tx.structure(store.queue('a')),
      tx.structure(store.set('a')),
      tx.structure(store.leaderboard('a')),
      tx.structure(store.uniqueCounter('a')),
    ] as const,
  };
}

export async function tenants() {
  const scope = store.scope('acme');
  const across = store.acrossScopes();
  const all = across.repository(Invoice);
  const invoice = await scope.repository(Invoice).insert({ id: 1, total: 5 });
  return {
    handles: [scope, scope.key, scope.repository(Invoice), across, all] as const,
    copies: [{ ...invoice }, { ...across }, { ...all }] as const,
    structures: [scope.map<Post>('a'), store.counter('a', { scoped: true })] as const,
    tenantId: invoice.tenantId,
    page: await all.findPage({ limit: 1, select: ['tenantId'] }),
    joined: await scope.transaction((one) => one.repository(Invoice)),
  };
}

export const methods = { find: posts.find, add: posts.increment, set: store.set };

export function generic<T extends { tenantId: string }>(all: Repository<T>) {
  const { find, insert, update, increment, aggregate } = all;
  return { find, insert, update, increment, aggregate };
}

export const decorators = [Entity('a'), Field({ type: 'int' }), Index({ unique: true })] as const;

export const nest = (health: KeywrightHealthIndicator) => ({
  health: health.pingCheck('redis'),
  views: defineStructure((one) => one.counter('views')),
  forFeature: KeywrightModule.forFeature,
  exception: toHttpException(new Error()),
});
