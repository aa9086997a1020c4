/** Reads that expect damage, and so report it where the engine's own would throw. */
import { CorruptRecordError } from '../../common/errors';
import { keyExists, type Predicate } from '../../engine/commit/call';
import { millisecondsOf } from '../../engine/commit/server-clock';
import { NO_ARGS, plainRead, ReadKind, type Read } from '../../engine/read/reader';
import { parseNote, type ExpiryNote } from '../../records/expiry/note';
import type { Layout } from '../../records/layout';
import type { Partition } from '../../records/partition';
import { STAMP_NAME, type Stored } from '../../schema/codec/types';

/** Stands for a value that is there and cannot be read. */
export const DAMAGED = 'damaged';
export type Damaged = typeof DAMAGED;

export function orDamaged<T>(read: Promise<T>): Promise<T | Damaged> {
  return read.catch((error) => {
    if (error instanceof CorruptRecordError) return DAMAGED;
    throw error;
  });
}

export async function typeOf(partition: Partition, key: string): Promise<string> {
  const [type] = await partition.reader.binary([plainRead({ name: 'TYPE', key })]);
  return String(type);
}

function passes(test: Predicate, reply: Buffer | number | null): boolean {
  if ('min' in test) return Number(reply) >= test.min && Number(reply) <= test.max;
  if (test.equals === null || !reply) return test.equals === null && !reply;
  const wanted = Buffer.from(test.equals);
  const found = Buffer.from(reply as Buffer);
  const { offset } = test;
  return wanted.equals(offset ? found.subarray(offset, offset + wanted.length) : found);
}

/** Whether tests on one hashtag all pass at one instant. It only reads. */
export async function holds(partition: Partition, tests: readonly Predicate[]): Promise<boolean> {
  const replies = await orDamaged(
    partition.reader.binary(tests.map(({ read }) => plainRead(read))),
  );
  return replies !== DAMAGED && tests.every((test, i) => passes(test, replies[i] as Buffer));
}

/** Whether a record's key holds something that loads as no record at all. */
async function isUnreadable(layout: Layout, id: string): Promise<boolean> {
  const partition = layout.partitions.of(id);
  const { key, field } = partition.locate(id);
  const type = await typeOf(partition, key);
  if (type !== layout.format.recordKeyType) return type !== 'none';
  if (type !== 'hash' || field !== undefined) return false;
  const stamp = { name: 'HSTRLEN', key, args: [STAMP_NAME] };
  return holds(partition, [keyExists(key, 1), { read: stamp, min: 0, max: 0 }]);
}

/** Loads records, so that a damaged one does not hide the others. */
export async function loadEach(
  layout: Layout,
  ids: readonly string[],
  positions?: readonly number[],
): Promise<(Stored | null | Damaged)[]> {
  const records = await orDamaged(layout.records.load(ids, positions));
  if (records === DAMAGED) {
    if (ids.length === 1) return [DAMAGED];
    return (await Promise.all(ids.map((id) => loadEach(layout, [id], positions)))).flat();
  }
  if (!records.includes(null)) return records;
  return Promise.all(
    records.map(
      async (stored, i) => stored ?? ((await isUnreadable(layout, ids[i])) ? DAMAGED : null),
    ),
  );
}

const isTexts = (list: unknown) =>
  Array.isArray(list) && list.every((text) => typeof text === 'string');

/** A record's note, and a test that passes while it stays so. */
export async function readNote(
  partition: Partition,
  id: string,
): Promise<{ note: ExpiryNote | null | Damaged; unchanged: Predicate }> {
  const key = partition.keys.note(id);
  const read = { name: 'GET', key };
  const replies = await orDamaged(partition.reader.text([plainRead(read)]));
  if (replies === DAMAGED) {
    const equals = await typeOf(partition, key);
    return { note: DAMAGED, unchanged: { read: { name: 'TYPE', key }, equals } };
  }
  const text = replies[0];
  if (typeof text !== 'string') return { note: null, unchanged: keyExists(key, 0) };
  let note: ExpiryNote | Damaged = DAMAGED;
  try {
    const parsed = parseNote(key, text);
    const sound = (entry: unknown) =>
      Array.isArray(entry) && isTexts(entry[1]) && isTexts(entry[2]);
    if (text.startsWith(`["${parsed.stamp}"`) && parsed.indexes.every(sound)) note = parsed;
  } catch (error) {
    if (!(error instanceof CorruptRecordError)) throw error;
  }
  return { note, unchanged: { read, equals: text } };
}

/** Each key's true deadline in server time; null for none; undefined if the key is gone. */
export async function readDeadlines(
  partition: Partition,
  keys: readonly string[],
): Promise<(number | null | undefined)[]> {
  const replies = await partition.reader.binary([
    { name: 'PTTL', keys, args: NO_ARGS, kind: ReadKind.plain },
    timeRead(partition),
  ]);
  const now = millisecondsOf(replies.pop());
  return replies
    .map(Number)
    .map((left) => (left === -2 ? undefined : left === -1 ? null : now + left));
}

function timeRead({ keys }: Partition): Read {
  return { name: 'TIME', keys: [keys.epoch], args: NO_ARGS, kind: ReadKind.keyless };
}
