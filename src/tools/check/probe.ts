/** Reads that expect damage, and so report it where the engine's own would throw. */
import type { Stored } from '../../schema/codec/types';
import { STAMP_NAME } from '../../schema/codec/types';
import { Plan, type Call, type Test } from '../../engine/commit/plan';
import { CorruptRecordError } from '../../common/errors';
import { NO_ARGS, ReadKind, type Read } from '../../engine/read/reader';
import type { Layout } from '../../records/layout';
import type { Shard } from '../../records/partition';
import { parseNote, type Note } from '../../records/expiry/note';
import { expectRecord } from '../../records/write/plan-change';

/** Stands for a value that is there and cannot be read. */
export const DAMAGED = 'damaged';
export type Damaged = typeof DAMAGED;

export function plainRead({ name, key, args }: Call): Read {
  const texts = (args ?? NO_ARGS) as readonly string[];
  return { name, keys: [key], args: texts, kind: ReadKind.plain };
}

export function orDamaged<T>(read: Promise<T>): Promise<T | Damaged> {
  return read.catch((error) => {
    if (error instanceof CorruptRecordError) return DAMAGED;
    throw error;
  });
}

export async function typeOf(shard: Shard, key: string): Promise<string> {
  const [type] = await shard.reader.binary([plainRead({ name: 'TYPE', key })]);
  return String(type);
}

function passes(test: Test, reply: Buffer | number | null): boolean {
  if ('min' in test) return Number(reply) >= test.min && Number(reply) <= test.max;
  if (test.equals === null || !reply) return test.equals === null && !reply;
  const wanted = Buffer.from(test.equals);
  const found = Buffer.from(reply as Buffer);
  const { offset } = test;
  return wanted.equals(offset ? found.subarray(offset, offset + wanted.length) : found);
}

/** Whether tests on one hashtag all pass at one instant. It only reads. */
export async function holds(shard: Shard, tests: readonly Test[]): Promise<boolean> {
  const replies = await orDamaged(shard.reader.binary(tests.map(({ read }) => plainRead(read))));
  return replies !== DAMAGED && tests.every((test, i) => passes(test, replies[i] as Buffer));
}

export function exists(key: string, count: 0 | 1): Test {
  return { read: { name: 'EXISTS', key }, min: count, max: count };
}

/** Passes while a record is as it was read. */
export function unchanged(layout: Layout, id: string, stored: Stored | null): Test {
  const { slot, keys } = layout.shardOf(id);
  const plan = new Plan(slot);
  expectRecord(plan, layout, keys.record(id), stored);
  const [guard] = plan.guards;
  return guard.kind === 'test' ? guard.test : exists(keys.record(id).key, 0);
}

/** The Redis type of the keys that hold records. */
export function recordType({ schema }: Layout): string {
  return schema.storage === 'hash' || schema.buckets ? 'hash' : 'string';
}

/** Whether a record's key holds something that loads as no record at all. */
async function isUnreadable(layout: Layout, id: string): Promise<boolean> {
  const shard = layout.shardOf(id);
  const { key, field } = shard.keys.record(id);
  const type = await typeOf(shard, key);
  if (type !== recordType(layout)) return type !== 'none';
  if (type !== 'hash' || field !== undefined) return false;
  const stamp = { name: 'HSTRLEN', key, args: [STAMP_NAME] };
  return holds(shard, [exists(key, 1), { read: stamp, min: 0, max: 0 }]);
}

/** Loads records, so that a damaged one does not hide the others. */
export async function loadEach(
  layout: Layout,
  ids: readonly string[],
  positions?: readonly number[],
): Promise<(Stored | null | Damaged)[]> {
  const records = await orDamaged(layout.load(ids, positions));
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
  shard: Shard,
  id: string,
): Promise<{ note: Note | null | Damaged; unchanged: Test }> {
  const key = shard.keys.note(id);
  const read = { name: 'GET', key };
  const replies = await orDamaged(shard.reader.text([plainRead(read)]));
  if (replies === DAMAGED) {
    const equals = await typeOf(shard, key);
    return { note: DAMAGED, unchanged: { read: { name: 'TYPE', key }, equals } };
  }
  const text = replies[0];
  if (typeof text !== 'string') return { note: null, unchanged: exists(key, 0) };
  let note: Note | Damaged = DAMAGED;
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

/** What a note says that its record had in an index. */
export function noted(note: Note, index: string) {
  const entry = note.indexes.find(([name]) => name === index);
  return { members: entry?.[1] ?? [], claims: entry?.[2] ?? [] };
}

/** Each key's true deadline in server time; null for none; undefined if the key is gone. */
export async function readDeadlines(
  shard: Shard,
  keys: readonly string[],
): Promise<(number | null | undefined)[]> {
  const replies = await shard.reader.binary([
    { name: 'PTTL', keys, args: NO_ARGS, kind: ReadKind.plain },
    timeRead(shard),
  ]);
  const now = milliseconds(replies.pop());
  return replies
    .map(Number)
    .map((left) => (left === -2 ? undefined : left === -1 ? null : now + left));
}

export async function serverTime(shard: Shard): Promise<number> {
  return milliseconds((await shard.reader.text([timeRead(shard)]))[0]);
}

function timeRead({ keys }: Shard): Read {
  return { name: 'TIME', keys: [keys.epoch], args: NO_ARGS, kind: ReadKind.keyless };
}

function milliseconds(time: unknown): number {
  const [seconds, micros] = time as unknown[];
  return Number(seconds) * 1000 + Math.floor(Number(micros) / 1000);
}
