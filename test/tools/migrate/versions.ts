/** Versions of one entity, shared by the tests and the child that they kill. */
import {
  CreatedAt,
  Index,
  PrimaryKey,
  UpdatedAt,
  Version,
} from '../../../src/schema/decorators/fields';
import { define, nested } from '../../schema/define';

export const text = (tag, more = {}) => ({ type: String, tag, ...more });

/** A user with a unique email. `fields` adds or replaces fields, and removes those set to null. */
export function user(options = {}, fields = {}) {
  const all = {
    id: PrimaryKey({ type: 'int', tag: 1 }),
    email: [text(2), Index({ unique: true })],
    country: text(3),
    score: { type: 'int', tag: 4 },
    tags: [{ type: [String], tag: 5 }, Index],
    contact: { type: nested({ city: text(1) }), optional: true, tag: 6 },
    version: Version({ tag: 7 }),
    createdAt: CreatedAt({ tag: 8 }),
    updatedAt: UpdatedAt({ tag: 9 }),
    ...fields,
  };
  return define(Object.fromEntries(Object.entries(all).filter(([, field]) => field)), {
    name: 'user',
    ...options,
  });
}

export const rowOf = (id) => ({
  id,
  email: `u${id}@example.com`,
  country: ['CN', 'DE', 'FR'][id % 3],
  score: id,
  tags: [`t${id % 5}`, 'a:b'],
  ...(id % 2 === 0 && { contact: { city: `c${id}` } }),
});

export const rows = (count, from = 0) => Array.from({ length: count }, (_, i) => rowOf(from + i));

export const byCountry = { country: [text(3), Index] };

export const addOne = {
  entity: 'user',
  version: 1,
  up: (record) => ({ ...record, score: record.score + 1 }),
};

/** Each kind of migration: the class to migrate to, and the options. */
export const kinds = {
  build: () => [user({}, byCountry), {}],
  drop: () => [user({}, { tags: { type: [String], tag: 5 }, email: text(2) }), { drop: true }],
  redefine: () => [
    user({}, { email: [text(2), Index({ unique: true, caseInsensitive: true })] }),
    {},
  ],
  transform: () => [user({ schemaVersion: 1 }), { transforms: [addOne] }],
  convert: () => [
    user({ storage: 'protobuf', partitions: 3, schemaVersion: 1 }),
    { transforms: [addOne] },
  ],
};

/** Every record as a plain object, by id. */
export async function everything(repository) {
  const found = await repository.find();
  return found.map((one) => structuredClone({ ...one })).sort((a, b) => a.id - b.id);
}
