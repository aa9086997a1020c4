/** Gathers records whose fields lie under one name each, without remembering any id. */
import { LimitError } from '../../common/errors';
import { readAhead } from '../../common/read-ahead';
import { hashText } from '../../engine/keys/hash';
import type { NamePattern, Parts } from './name-pattern';
import type { Raw, Reading } from './raw-reader';
import type { SourceField, SourceRecord } from './source-record';

/** Named strings: the keys of a database, or the fields of one hash. */
export interface Scattered {
  readonly pattern: NamePattern;
  names(glob: string): AsyncGenerator<string[]>;
  read(names: string[]): Promise<Reading<Raw>[]>;
  /** The source key to report for a name. */
  keyOf(name: string): string;
  isIgnored(field: string): boolean;
}

const MAX_FIELDS = 1000;
/** Names in flight. */
const STEP_NAMES = 8192;
/** Names in one read, rounded up to whole records. */
const READ_NAMES = 256;

/** A sum that two sets of names share only if they are the same set, whatever their order. */
class Checksum {
  value = 0;

  add(name: string): void {
    this.value = (this.value + hashText(name) + 1) % 2 ** 52;
  }
}

/** A name that fits no record, as a record to reject. */
export function misfit(key: string, name: string, reason: string): SourceRecord {
  return { key, fault: key === name ? reason : `Field ${name.slice(0, 200)}: ${reason}` };
}

function partsOf({ pattern }: Scattered, names: string[]) {
  return names.map((name) => pattern.parse(name)).filter((parts) => typeof parts !== 'string');
}

function recordOf(source: Scattered, id: string, wanted: string[], readings: Reading<Raw>[]) {
  const key = source.keyOf(source.pattern.name(id, '*'));
  const fields: SourceField[] = [];
  for (let at = 0; at < wanted.length; at++) {
    const [name, reading] = [wanted[at], readings[at]];
    if (reading === 'wrong type') {
      const fault = `The key of its field ${name} is not a string; list the field in \`ignore\`.`;
      return { key, id, fault };
    }
    if (reading) fields.push({ name, value: reading.reply, expires: reading.expires });
  }
  return { key, id, fields };
}

/** The records of those parts whose field is the first that their record has, in one read. */
async function readLed(source: Scattered, leaders: Parts[], fields: string[], seen?: Checksum) {
  const names: string[] = [];
  for (const { id } of leaders)
    for (const field of fields) names.push(source.pattern.name(id, field));
  const readings = await source.read(names);
  readings.forEach((reading, at) => reading && seen?.add(names[at]));
  return leaders.flatMap(({ id, field }, at): SourceRecord | [] => {
    const own = readings.slice(at * fields.length, (at + 1) * fields.length);
    return fields[own.findIndex(Boolean)] === field ? recordOf(source, id, fields, own) : [];
  });
}

/** As `readLed`, for any number of parts. */
async function* ledBy(
  source: Scattered,
  leaders: Parts[],
  fields: string[],
  seen?: Checksum,
): AsyncGenerator<SourceRecord[]> {
  const step = Math.ceil(READ_NAMES / fields.length);
  while (leaders.length > 0) {
    const reads = [];
    while (leaders.length > 0 && reads.length * step * fields.length < STEP_NAMES) {
      reads.push(readLed(source, leaders.splice(0, step), fields, seen));
    }
    yield (await Promise.all(reads)).flat();
  }
}

/**
 * One scan learns which fields there are. A second finds each record by the commonest field. A
 * third, for the records that lack it, runs only if the second left some name unread.
 */
export async function* gather(source: Scattered): AsyncGenerator<SourceRecord[]> {
  const { pattern } = source;
  const counts = new Map<string, number>();
  const [all, seen] = [new Checksum(), new Checksum()];
  for await (const names of readAhead(source.names(pattern.glob()))) {
    const misfits: SourceRecord[] = [];
    for (const name of names) {
      const parts = pattern.parse(name);
      if (typeof parts === 'string') misfits.push(misfit(source.keyOf(name), name, parts));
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
    if (misfits.length > 0) yield misfits;
  }
  if (counts.size === 0) return;

  const fields = [...counts].sort((a, b) => b[1] - a[1]).map(([field]) => field);
  const [anchor] = fields;
  // Only one name in several is an anchor, so a few steps of the scan make one batch.
  let waiting: Parts[] = [];
  for await (const names of readAhead(source.names(pattern.glob(anchor)))) {
    waiting = waiting.concat(partsOf(source, names).filter(({ field }) => field === anchor));
    if (waiting.length * fields.length < STEP_NAMES / 2) continue;
    yield* ledBy(source, waiting.splice(0), fields, seen);
  }
  yield* ledBy(source, waiting, fields, seen);
  if (seen.value === all.value) return;

  for await (const names of readAhead(source.names(pattern.glob()))) {
    const others = partsOf(source, names).filter(
      ({ field }) => field !== anchor && counts.has(field),
    );
    const anchors = await source.read(others.map(({ id }) => pattern.name(id, anchor)));
    yield* ledBy(
      source,
      others.filter((_, at) => !anchors[at]),
      fields,
    );
  }
}
