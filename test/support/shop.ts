import { Entity, Field, Index, PrimaryKey } from 'keywright';
import { sandbox } from './store';

export const FORMATS: [string, any][] = [
  ['hash', {}],
  ['protobuf', { storage: 'protobuf' }],
  ['buckets', { buckets: 4 }],
  ['protobuf buckets', { storage: 'protobuf', buckets: 4 }],
];

export class Contact {
  @Index() @Field({ tag: 1 }) mail: string;
  @Field({ tag: 2, optional: true }) phone?: string;
}

export function defineUser(options = {}, idType: any = Number, name = 'user') {
  @Entity(name, options)
  @Index(['country', 'score'])
  class User {
    @PrimaryKey({ tag: 1, type: idType }) id: any;
    @Index('email', { unique: true }) @Field({ tag: 2, optional: true }) email?: string;
    @Field({ tag: 3 }) country: string = 'CN';
    @Index() @Field({ tag: 4 }) score: number = 0;
    @Index() @Field({ tag: 5, type: [String], optional: true }) tags?: string[];
    @Field({ tag: 6, type: () => Contact, optional: true }) contact?: Contact;
    @Index() @Field({ tag: 7, optional: true, nullable: true }) note?: string;
    @Field({ tag: 8, type: 'int', min: 0, max: 1000, optional: true }) stock?: number;
    @Field({ tag: 9, optional: true }) active?: boolean;
    @Field({ tag: 10, type: BigInt, optional: true }) big?: bigint;
    @Field({ tag: 11, type: Date, optional: true }) born?: Date;
    @Field({ tag: 12, type: Buffer, optional: true }) bytes?: Buffer;
    @Field({ tag: 13, type: 'json', optional: true }) extra?: any;
    @Field({ tag: 14, optional: true }) bio?: string;
  }
  return User;
}

/** Two stores on one prefix: `users` and `others` are their repositories. */
export async function shop(options = {}, settings: any = {}) {
  const { topology, idType, policy } = settings;
  const User = defineUser(options, idType);
  const box = await sandbox(topology);
  const store = await box.open([User], { policy });
  const other = await box.open([User], { policy });
  const [users, others] = [store.repository(User), other.repository(User)];
  return { ...box, User, store, other, users, others };
}

export const ids = (records) => records.map((record) => record.id);

export const range = (length) => Array.from({ length }, (_, i) => i);

/** Expects a call to fail with the error of this name, and gives the error. */
export async function refused(call, name, properties = {}) {
  const error = await call.then(
    (result) => ({ name: 'no error', result }),
    (reason) => reason,
  );
  expect(error).toMatchObject({ name, ...properties });
  return error;
}

export async function collect(iterable) {
  const all = [];
  for await (const item of iterable) all.push(item);
  return all;
}

export async function paged(repository, query, limit, between = async () => {}) {
  const all = [];
  let cursor = null;
  do {
    const page = await repository.findPage({ ...query, limit, cursor });
    all.push(...page.items);
    cursor = page.cursor;
    await between();
  } while (cursor);
  return all;
}

/** The contents of every key but the mapper's bookkeeping. */
export async function contents({ client, keys }) {
  const data = (await keys()).filter((key) => !key.includes(':meta:'));
  const dumps = await Promise.all(data.map((key) => client.dumpBuffer(key)));
  return Object.fromEntries(data.map((key, i) => [key, dumps[i]?.toString('hex')]));
}

export async function expectClean(store, records) {
  expect(await store.check()).toMatchObject({ records, problems: [] });
}
