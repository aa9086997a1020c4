import { createHash } from 'node:crypto';
import { ValidationError } from '../../common/errors';
import type { Keyspace } from '../../engine/keys/keyspace';
import {
  parseMessageKey,
  parseStructureKey,
  type ParsedStructureKey,
} from '../../engine/keys/structure-parse';
import type { RawString } from '../raw-reader';
import type { KeyType } from './format';
import { assertMembers, deadlineFromJson, rawFromJson } from './raw-json';

/** For each type, the command that adds to a key, and how many values make one element. */
export const KEY_TYPES: Record<KeyType, { add: string; width: number }> = {
  string: { add: 'SET', width: 1 },
  list: { add: 'RPUSH', width: 1 },
  set: { add: 'SADD', width: 1 },
  hash: { add: 'HSET', width: 2 },
  zset: { add: 'ZADD', width: 2 },
};

export function isKeyType(type: unknown): type is KeyType {
  return typeof type === 'string' && Object.hasOwn(KEY_TYPES, type);
}

/** What a key line holds, placed under the prefix that is restored to. */
export interface KeyPart extends ParsedStructureKey {
  readonly type: KeyType;
  readonly values: RawString[];
  readonly part: number;
  readonly more: boolean;
  readonly deadline: number | null;
  /** For a queue's message with a key of its own: its entry in the sorted set that names it. */
  readonly entry: { set: string; token: string; score: string } | undefined;
}

const MEMBERS = ['key', 'type', 'values', 'part', 'more', 'score', 'expires'];
const SCORE = /^-?(?:inf|\d+(?:\.\d+)?(?:e[+-]?\d+)?)$/;

function damaged(member: string): never {
  throw new ValidationError(`Its \`${member}\` is damaged.`);
}

/** Whether Redis takes it as a score. It refuses a number that a double would round to 0 or infinity. */
function isScore(raw: unknown): boolean {
  if (typeof raw !== 'string' || !SCORE.test(raw)) return false;
  const score = Number(raw);
  return score === 0 ? !/[1-9]/.test(raw) : Math.abs(score) !== Infinity;
}

/** It throws a `ValidationError` if the line is damaged, so that no write can fail halfway. */
export function parseKeyLine(keyspace: Keyspace, line: Record<string, unknown>): KeyPart {
  assertMembers(line, MEMBERS);
  const { key, type, values: json, part = 0, more = false, score } = line;
  const named = typeof key === 'string' && key.isWellFormed();
  const parsed = named ? parseStructureKey(keyspace, keyspace.root + key) : undefined;
  if (!parsed) throw new ValidationError('Its `key` is not the key of a structure.');
  if (!isKeyType(type) || (parsed.isLastNumber && type !== 'string')) damaged('type');
  if (typeof part !== 'number' || !Number.isSafeInteger(part) || part < 0) damaged('part');
  if (typeof more !== 'boolean') damaged('more');
  if (!Array.isArray(json)) damaged('values');
  const values = json.map((one) => rawFromJson(one) ?? damaged('values'));
  const fits =
    type === 'string'
      ? values.length === 1 && part === 0 && !more
      : values.length % KEY_TYPES[type].width === 0 && (values.length > 0 || part > 0);
  if (!fits || (type === 'zset' && !values.every((raw, at) => at % 2 === 0 || isScore(raw)))) {
    damaged('values');
  }
  const [first] = values;
  if (
    parsed.isLastNumber &&
    !(/^\d+$/.test(String(first)) && Number.isSafeInteger(Number(first)))
  ) {
    damaged('values');
  }
  const message = parseMessageKey(parsed);
  if (message ? !isScore(score) : score !== undefined) damaged('score');
  if (message && (type !== 'list' || values.length !== 1 || part > 0 || more)) damaged('values');
  const entry = message && { ...message, score: score as string };
  return { ...parsed, type, values, part, more, entry, deadline: deadlineFromJson(line.expires) };
}

const HYPERLOGLOG_HEADER_BYTES = 16;

/** A checksum of a key's contents, taken a part at a time. Only a list's order counts. */
export class ContentSum {
  private sum = 0n;
  private count = 0;

  constructor(private readonly key: Pick<KeyPart, 'type' | 'kind'>) {}

  add(values: readonly RawString[]): this {
    const { type, kind } = this.key;
    // Counting a HyperLogLog rewrites the cached count in its header.
    const skip = kind === 'uniqueCounter' ? HYPERLOGLOG_HEADER_BYTES : 0;
    for (let at = 0; at < values.length; at += KEY_TYPES[type].width, this.count++) {
      const hash = createHash('sha1').update(`${type === 'list' ? this.count : ''}:`);
      hash
        .update(`${Buffer.byteLength(values[at])}:`)
        .update(skip ? Buffer.from(values[at]).subarray(skip) : values[at]);
      if (type === 'hash') hash.update(values[at + 1]);
      // Versions of Redis print one score with different numbers of digits.
      if (type === 'zset')
        hash.update(String(Number(String(values[at + 1]).replace('inf', 'Infinity'))));
      this.sum += hash.digest().readBigUInt64BE();
    }
    return this;
  }

  equals(other: ContentSum): boolean {
    return this.sum === other.sum && this.count === other.count;
  }
}
