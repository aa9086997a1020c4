/** Assembles records that have a key, or a hash field, for each value. Memory stays bounded. */
import { LimitError } from '../../common/errors';
import { readAhead } from '../../common/read-ahead';
import { hashText } from '../../engine/keys/hash';
import type { KeyReading, RawString } from '../raw-reader';
import type { NameParts, NamePattern } from './name-pattern';
import type { SourceField, SourceRecord } from './source-record';

/** Where the values are: the keys of a database, or the fields of one hash. */
export interface FieldSource {
  readonly pattern: NamePattern;
  names(glob: string): AsyncGenerator<string[]>;
  read(names: string[]): Promise<KeyReading<RawString>[]>;
  /** The source key to report for a name. */
  keyOf(name: string): string;
  isIgnored(field: string): boolean;
}

const MAX_FIELDS = 1000;
const MAX_NAMES_IN_FLIGHT = 8192;
/** Rounded up to whole records. */
const NAMES_PER_READ = 256;

/** A checksum of a set of names, in any order. */
class Checksum {
  value = 0;

  add(name: string): void {
    this.value = (this.value + hashText(name) + 1) % 2 ** 52;
  }
}

/** The record to reject for a name that does not match the pattern. */
export function unmatchedName(key: string, name: string, reason: string): SourceRecord {
  return { key, problem: key === name ? reason : `Field ${name.slice(0, 200)}: ${reason}` };
}

function partsOf({ pattern }: FieldSource, names: string[]) {
  return names.map((name) => pattern.parse(name)).filter((parts) => typeof parts !== 'string');
}

function recordOf(
  source: FieldSource,
  id: string,
  wanted: string[],
  readings: KeyReading<RawString>[],
) {
  const key = source.keyOf(source.pattern.name(id, '*'));
  const fields: SourceField[] = [];
  for (let at = 0; at < wanted.length; at++) {
    const [name, reading] = [wanted[at], readings[at]];
    if (reading === 'wrong type') {
      const problem = `The key of its field ${name} is not a string; list the field in \`ignore\`.`;
      return { key, id, problem };
    }
    if (reading) fields.push({ name, value: reading.reply, deadline: reading.deadline });
  }
  return { key, id, fields };
}

/**
 * Reads the candidates' records in one request. A record is kept only for the candidate that names
 * the first of `fields` that it has, so that it comes once however many of its names a scan finds.
 */
async function readBatch(
  source: FieldSource,
  candidates: NameParts[],
  fields: string[],
  seen?: Checksum,
) {
  const names: string[] = [];
  for (const { id } of candidates)
    for (const field of fields) names.push(source.pattern.name(id, field));
  const readings = await source.read(names);
  readings.forEach((reading, at) => reading && seen?.add(names[at]));
  return candidates.flatMap(({ id, field }, at): SourceRecord | [] => {
    const own = readings.slice(at * fields.length, (at + 1) * fields.length);
    return fields[own.findIndex(Boolean)] === field ? recordOf(source, id, fields, own) : [];
  });
}

/** As `readBatch`, for any number of candidates. It empties the array. */
async function* readRecords(
  source: FieldSource,
  candidates: NameParts[],
  fields: string[],
  seen?: Checksum,
): AsyncGenerator<SourceRecord[]> {
  const step = Math.ceil(NAMES_PER_READ / fields.length);
  while (candidates.length > 0) {
    const reads = [];
    while (candidates.length > 0 && reads.length * step * fields.length < MAX_NAMES_IN_FLIGHT) {
      reads.push(readBatch(source, candidates.splice(0, step), fields, seen));
    }
    yield (await Promise.all(reads)).flat();
  }
}

/**
 * Reads every record in up to three scans. The first counts the field names. The second finds each
 * record by the commonest field, the anchor. The third finds the records that lack the anchor, and
 * runs only if the checksums show that the second left some name unread.
 */
export async function* assembleRecords(source: FieldSource): AsyncGenerator<SourceRecord[]> {
  const { pattern } = source;
  const counts = new Map<string, number>();
  const [all, seen] = [new Checksum(), new Checksum()];
  for await (const names of readAhead(source.names(pattern.glob()))) {
    const unmatched: SourceRecord[] = [];
    for (const name of names) {
      const parts = pattern.parse(name);
      if (typeof parts === 'string') unmatched.push(unmatchedName(source.keyOf(name), name, parts));
      else if (!source.isIgnored(parts.field)) {
        counts.set(parts.field, (counts.get(parts.field) ?? 0) + 1);
        all.add(name);
      }
    }
    if (counts.size > MAX_FIELDS) {
      throw new LimitError(
        `{field} in ${pattern.text} matches over ${MAX_FIELDS} names, such as ${[...counts.keys()][MAX_FIELDS].slice(0, 100)}; narrow the pattern, or list them in \`ignore\` with a *.`,
      );
    }
    if (unmatched.length > 0) yield unmatched;
  }
  if (counts.size === 0) return;

  const fields = [...counts].sort((a, b) => b[1] - a[1]).map(([field]) => field);
  const [anchor] = fields;
  // A page of the scan holds few anchors, so several pages make one batch.
  let waiting: NameParts[] = [];
  for await (const names of readAhead(source.names(pattern.glob(anchor)))) {
    waiting = waiting.concat(partsOf(source, names).filter(({ field }) => field === anchor));
    if (waiting.length * fields.length < MAX_NAMES_IN_FLIGHT / 2) continue;
    yield* readRecords(source, waiting.splice(0), fields, seen);
  }
  yield* readRecords(source, waiting, fields, seen);
  if (seen.value === all.value) return;

  for await (const names of readAhead(source.names(pattern.glob()))) {
    const others = partsOf(source, names).filter(
      ({ field }) => field !== anchor && counts.has(field),
    );
    const anchors = await source.read(others.map(({ id }) => pattern.name(id, anchor)));
    yield* readRecords(
      source,
      others.filter((_, at) => !anchors[at]),
      fields,
    );
  }
}
