/** Reads each older layout as batches of records. */
import { ValidationError } from '../../common/errors';
import { MAX_ELEMENTS } from '../../common/policy';
import type { Connection } from '../../redis/connection';
import { scanKeys } from '../../redis/scan';
import { NamePattern, wildcardGlob, wildcards } from './name-pattern';
import type { Settings } from './options';
import { elements, type Held, type Raw, type RawReader } from './raw-reader';
import { gather, misfit } from './scattered';
import type { SourceField, SourceRecord } from './source-record';

type Batches = AsyncGenerator<SourceRecord[]>;
/** What HSCAN replies: a cursor, then names and values in turn. */
type HashPage = [cursor: string, pairs: unknown];

const WHOLE_HASH = ['0', 'COUNT', String(MAX_ELEMENTS + 1)];
const FIRST_PAGE = ['0', 'COUNT', '1000'];
/** Keys in one read, where each is a record and where each holds many. */
const STEP_RECORDS = 250;
const STEP_SHARED = 16;

function fieldsOf({ reply: [, page], expires }: Held<HashPage>): SourceField[] {
  const pairs = elements<Raw>(page);
  return Array.from({ length: pairs.length / 2 }, (_, at) => ({
    name: pairs[2 * at].toString(),
    value: pairs[2 * at + 1],
    expires,
  }));
}

function wrongType(key: string, type: string): SourceRecord {
  return { key, fault: `It is not a ${type}; choose another \`layout\`, or use \`exclude\`.` };
}

export class Source {
  private readonly isExcluded: (key: string) => boolean;
  private readonly isIgnored: (field: string) => boolean;

  constructor(
    private readonly connection: Connection,
    private readonly reader: RawReader,
    private readonly settings: Settings,
    /** What the keys of the entity itself start with. They are never a source. */
    private readonly own: readonly string[],
  ) {
    this.isExcluded = wildcards(settings.exclude);
    this.isIgnored = wildcards(settings.ignore);
  }

  /** It checks the patterns at once, and reads only when it is iterated. */
  batches(): Batches {
    const { layout, pattern, fieldPattern = '{id}:{field}' } = this.settings;
    if (layout === 'shared-hash') {
      if (/\{(?:id|field)\b/.test(pattern)) {
        throw new ValidationError(
          'With shared-hash, `pattern` names the hashes, such as users:*; {id} and {field} go in `fieldPattern`.',
        );
      }
      return this.sharedHashes(new NamePattern(fieldPattern, true));
    }
    if (layout === 'key-per-field') {
      return gather({
        pattern: new NamePattern(pattern, true),
        names: (glob) => this.keys(glob, Infinity),
        read: (keys) => this.reader.read('GET', keys),
        keyOf: (key) => key,
        isIgnored: this.isIgnored,
      });
    }
    const long = layout === 'redis-om' ? pattern.replace('{id}', '{id...}') : pattern;
    return this.wholeKeys(new NamePattern(long, false));
  }

  private async *keys(glob: string, step: number): AsyncGenerator<string[]> {
    for await (const found of scanKeys(this.connection, glob)) {
      const keys = found.filter(
        (key) => !this.isExcluded(key) && !(key.includes('}:') && this.isOwn(key)),
      );
      while (keys.length > 0) yield keys.splice(0, step);
    }
  }

  private isOwn(key: string): boolean {
    return this.own.includes(key.slice(0, key.indexOf('}:') + 2));
  }

  private async *wholeKeys(pattern: NamePattern): Batches {
    const { layout } = this.settings;
    for await (const keys of this.keys(pattern.glob(), STEP_RECORDS)) {
      const readings = await (layout === 'json'
        ? this.reader.read<Raw>('GET', keys)
        : this.reader.read<HashPage>('HSCAN', keys, WHOLE_HASH));
      yield keys.flatMap((key, at): SourceRecord | [] => {
        const parts = pattern.parse(key);
        if (typeof parts === 'string') return { key, fault: parts };
        const { id } = parts;
        const reading = readings[at];
        if (!reading) return [];
        if (reading === 'wrong type') {
          // redis-om keeps a digest of its search index beside the records.
          if (layout === 'redis-om' && id === 'index:hash') return [];
          return wrongType(key, layout === 'json' ? 'string' : 'hash');
        }
        if (layout === 'json')
          return { key, id, json: reading.reply as Raw, expires: reading.expires };
        const page = reading as Held<HashPage>;
        if (page.reply[0] === '0') return { key, id, fields: fieldsOf(page) };
        return { key, id, fault: `It has over ${MAX_ELEMENTS} fields; is it a shared-hash?` };
      });
    }
  }

  private async *sharedHashes(pattern: NamePattern): Batches {
    for await (const keys of this.keys(wildcardGlob(this.settings.pattern), STEP_SHARED)) {
      const readings = await this.reader.read<HashPage>('HSCAN', keys, FIRST_PAGE);
      let batch: SourceRecord[] = [];
      for (const [at, key] of keys.entries()) {
        const reading = readings[at];
        if (key.includes('\ufffd')) batch.push({ key, fault: pattern.parse(key) as string });
        else if (reading === 'wrong type') batch.push(wrongType(key, 'hash'));
        else if (reading?.reply[0] === '0')
          batch = batch.concat(this.smallHash(key, reading, pattern));
        else if (reading) yield* this.largeHash(key, pattern);
      }
      yield batch;
    }
  }

  private smallHash(key: string, page: Held<HashPage>, pattern: NamePattern): SourceRecord[] {
    const records: SourceRecord[] = [];
    const byId = new Map<string, SourceField[]>();
    for (const { name, value, expires } of fieldsOf(page)) {
      if (this.isExcluded(name)) continue;
      const parts = pattern.parse(name);
      if (typeof parts === 'string') records.push(misfit(key, name, parts));
      else if (!this.isIgnored(parts.field)) {
        if (!byId.has(parts.id)) byId.set(parts.id, []);
        byId.get(parts.id)!.push({ name: parts.field, value, expires });
      }
    }
    return records.concat(Array.from(byId, ([id, fields]) => ({ key, id, fields })));
  }

  private largeHash(key: string, pattern: NamePattern): Batches {
    const { connection, reader, isExcluded } = this;
    return gather({
      pattern,
      // Every name is seen, so that one which fits no record is reported.
      async *names(glob) {
        const match = glob === pattern.glob() ? '*' : glob;
        let cursor = '0';
        do {
          const reply = await connection.call('hscan', [
            key,
            cursor,
            'MATCH',
            match,
            'COUNT',
            '1000',
          ]);
          const [next, pairs] = reply as [string, string[]];
          cursor = next;
          yield pairs.filter((name, at) => at % 2 === 0 && !isExcluded(name));
        } while (cursor !== '0');
      },
      async read(names) {
        if (names.length === 0) return [];
        const [held] = await reader.read<(Raw | false | null)[]>('HMGET', [key], names);
        return names.map((_, at) => {
          if (typeof held !== 'object') return held;
          const reply = held.reply[at];
          return reply === false || reply === null ? undefined : { reply, expires: held.expires };
        });
      },
      keyOf: () => key,
      isIgnored: this.isIgnored,
    });
  }
}
