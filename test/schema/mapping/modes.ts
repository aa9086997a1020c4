import { sandbox } from '../../support/store';

/** Each storage format, with writes that commit by themselves and writes in a transaction. */
export const MODES = [
  ['hash', 'directly'],
  ['hash', 'in a transaction'],
  ['protobuf', 'directly'],
  ['protobuf', 'in a transaction'],
] as const;

const WRITES = ['insert', 'insertMany', 'upsert', 'replace', 'save', 'update', 'increment'];

/** A repository for each class. In a transaction's mode, each write has a transaction of its own. */
export async function openIn(mode: string, classes: any[]): Promise<any[]> {
  const store = await (await sandbox()).open(classes);
  const repositories = classes.map((target) => {
    const repository = Object.create(store.repository(target));
    repository.store = store;
    for (const method of mode === 'directly' ? [] : WRITES) {
      repository[method] = (...args) =>
        store.transaction((tx) => tx.repository(target)[method](...args));
    }
    return repository;
  });
  return repositories;
}

export const refusal = (text: string | RegExp) => ({
  name: 'ValidationError',
  message: typeof text === 'string' ? expect.stringContaining(text) : expect.stringMatching(text),
});
