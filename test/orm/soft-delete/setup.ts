import { DeletedAt, Index } from 'keywright';
import { define } from '../../schema/define';
import { sandbox } from '../../support/store';

export const PLAIN = {
  email: [Index({ unique: true }), { type: String, tag: 2, optional: true }],
  rank: [Index(), { type: 'int', tag: 3, optional: true }],
  about: [Index({ text: true }), { type: String, tag: 4, optional: true }],
  note: { type: String, tag: 5, optional: true },
};
export const FIELDS = { ...PLAIN, deletedAt: DeletedAt({ tag: 6 }) };
export const ALL = { withDeleted: true };

export async function open(options = {}, fields: object = FIELDS, box?, storeOptions = {}) {
  box ??= await sandbox();
  const target = define(fields, options);
  const store = await box.open([target], storeOptions);
  return { box, store, target, things: store.repository(target) };
}

export const rows = (length) =>
  Array.from({ length }, (_, at) => ({
    id: at + 1,
    email: `e${at + 1}`,
    rank: at + 1,
    about: 'tea',
  }));

export async function expectClean(store) {
  expect((await store.check()).problems).toEqual([]);
}
