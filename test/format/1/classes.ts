/** The entities and structures that format-1 data was written with. What they store must not change. */
import { CreatedAt, Entity, Field, Index, ManyToOne, OneToMany } from 'keywright';
import { PrimaryKey, UpdatedAt, Version, type Store } from 'keywright';

/** Some 95 years, in seconds. */
export const LIFETIME = 3_000_000_000;

const Grade = { Low: 'low', Ten: '10', High: 3 } as const;

class Place {
  @Index() @Field({ type: String, tag: 1 }) city!: string;
  @Field({ type: 'int', tag: 2, optional: true }) floor?: number;
}

/** Every type of field, and every kind of index. */
@Index(['flag', 'count'])
@Index(['flag', 'tags'])
@Index(['text', 'at'], { unique: true })
class Sample {
  @PrimaryKey({ type: String, tag: 1 }) id!: string;
  @Index({ unique: true, caseInsensitive: true }) @Field({ type: String, tag: 2 }) login!: string;
  @Index() @Field({ type: String, tag: 3, nullable: true, optional: true }) text?: string | null;
  @Index() @Field({ type: Number, tag: 4 }) ratio!: number;
  @Index() @Field({ type: 'int', tag: 5, name: 'n', min: -100 }) count!: number;
  @Field({ type: Boolean, tag: 6 }) flag!: boolean;
  @Index() @Field({ type: BigInt, tag: 7 }) big!: bigint;
  @Index() @Field({ type: Date, tag: 8 }) at!: Date;
  @Index() @Field({ type: Buffer, tag: 9 }) bytes!: Buffer;
  @Field({ type: 'json', tag: 10, optional: true, nullable: true }) extra?: unknown;
  @Index() @Field({ type: Grade, tag: 11 }) grade!: string | number;
  @Index() @Field({ type: [String], tag: 12 }) tags!: string[];
  @Field({ type: () => Place, tag: 13, optional: true }) place?: Place;
  @Field({ type: [() => Place], tag: 14, optional: true }) visits?: Place[];
  @Field({ type: [['int']], tag: 15, optional: true }) grid?: number[][];
  @Index({ unique: true, ordered: false }) @Field({ type: [Buffer], tag: 16 }) codes!: Buffer[];
}

@Entity('hash')
class InHash extends Sample {}

@Entity('blob', { storage: 'protobuf' })
class InBlob extends Sample {}

@Entity('packed', { buckets: 2 })
class InBuckets extends Sample {}

@Entity('packed-blob', { storage: 'protobuf', buckets: 2 })
class InBlobBuckets extends Sample {}

export const samples = [InHash, InBlob, InBuckets, InBlobBuckets];

@Entity('user', { partitions: 3 })
export class User {
  @PrimaryKey({ type: 'int' }) id!: number;
  @Index({ unique: true }) @Field({ type: String }) email!: string;
}

@Entity('tag', { partitions: 2, buckets: 2 })
export class Tag {
  @PrimaryKey({ type: BigInt }) id!: bigint;
  @Index({ unique: true, ordered: false }) @Field({ type: String }) label!: string;
}

@Entity('customer', { group: 'sales' })
export class Customer {
  @PrimaryKey({ type: 'int' }) id!: number;
  @OneToMany(() => Order, { by: 'customerId' }) orders?: object[];
}

@Entity('order', { group: 'sales', events: { values: true } })
export class Order {
  @PrimaryKey({ type: 'int', generate: 'sequence' }) id!: number;
  @Field({ type: 'int' }) customerId!: number;
  @Field({ type: String }) status: string = 'open';
  @Version version!: number;
  @CreatedAt createdAt!: Date;
  @UpdatedAt updatedAt!: Date;
  @ManyToOne(() => Customer, { by: 'customerId', onDelete: 'cascade' }) customer?: object;
}

class Expiring {
  @PrimaryKey({ type: String, tag: 1 }) id!: string;
  @Index({ unique: true }) @Field({ type: String, tag: 2 }) token!: string;
}

@Entity('session', { ttl: LIFETIME, events: true })
class Session extends Expiring {}

@Entity('ticket', { ttl: LIFETIME, events: true, storage: 'protobuf' })
class Ticket extends Expiring {}

export const expiring = [Session, Ticket];

@Entity('reading', { indexes: 'compact', storage: 'protobuf', buckets: 1 })
export class Reading {
  @PrimaryKey({ type: 'int', tag: 1 }) id!: number;
}

/** An earlier class of it had `draft`, and lacked `views` and the index. */
@Entity('post', { schemaVersion: 1 })
export class Post {
  @PrimaryKey({ type: 'int' }) id!: number;
  @Index() @Field({ type: String }) title!: string;
  @Field({ type: 'int' }) views: number = 7;
}

export const entities = [...samples, User, Tag, Customer, Order, ...expiring, Reading, Post];

export const structuresOf = (store: Store) => ({
  settings: store.cache('settings', { ttl: LIFETIME }),
  places: store.cache('place', { type: () => Place, storage: 'protobuf' }),
  reads: store.counter('reads'),
  numbers: store.sequence('invoice', { block: 10, start: 1000 }),
  locks: store.lock('product', { ttl: LIFETIME }),
  carts: store.map('cart', { type: 'int', group: 'sales' }),
  feeds: store.list('feed', { type: Date }),
  jobs: store.queue('jobs', { ackWithin: LIFETIME }),
  follows: store.set('follows'),
  news: store.leaderboard('news', { period: 'day' }),
  visitors: store.uniqueCounter('visitors'),
});
