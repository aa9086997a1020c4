import { ValidationError } from '../../common/errors';
import {
  BOOLEAN,
  checkOptions,
  FUNCTION,
  oneOf,
  TEXT,
  type Rule,
  type Rules,
} from '../../common/options';
import { isRecord } from '../../common/values';
import type { OrphanReport } from '../orphans';
import { CHOICES } from './choices';

type Choice<Name extends keyof typeof CHOICES> = (typeof CHOICES)[Name][number];

/** How the source writes the values that could be read in more than one way. */
export interface ConversionOptions {
  /** The unit of dates that are stored as numbers. */
  dates?: Choice<'dates'>;
  /** The zone of dates that name none: `Z`, or an offset such as `+08:00`. */
  utcOffset?: string;
  /** What joins the elements of arrays that are not stored as JSON. */
  separator?: string;
  /** How bytes are stored. Outside JSON the default is `raw`. */
  bytes?: Choice<'bytes'>;
  /** Texts that stand for no value, such as `''` or `'null'`. */
  absent?: readonly string[];
}

/** A record that was not stored. */
export interface Rejection {
  /** The source key. Where a record has a key for each field, `*` stands for the field. */
  readonly key: string;
  readonly id?: string;
  /** The tenant that it was meant for, if the entity has a partition key and that is known. */
  readonly scope?: string;
  readonly reason: string;
}

export interface ImportOptions extends ConversionOptions {
  /** The source keys, such as `user:{id}` or `user:userid:{id}:{field}`. */
  pattern: string;
  /** How the source holds a record. It may be left out if the pattern has `{field}`. */
  layout?: Choice<'layout'>;
  /** The fields of a shared hash; by default `{id}:{field}`. */
  fieldPattern?: string;
  /** From source fields to the entity's dotted properties. */
  rename?: Readonly<Record<string, string>>;
  /** Source fields to leave behind. `*` matches any text. */
  ignore?: readonly string[];
  /** Source keys to skip, as they are not records. `*` matches any text. */
  exclude?: readonly string[];
  /** Which deadline a record takes when its keys disagree. */
  deadline?: Choice<'deadline'>;
  /** Reads and converts, and writes nothing. */
  dryRun?: boolean;
  /** First forgets what earlier runs imported, so that records deleted since then come back. */
  forget?: boolean;
  /** Called for every rejected record. The import awaits it. */
  onRejected?: (rejection: Rejection) => void | Promise<void>;
  /** Called with the number of source records handled so far. */
  onProgress?: (records: number) => void;
}

export interface ImportReport extends OrphanReport {
  imported: number;
  /** Imported by an earlier run, stored already with the same values, or expired meanwhile. */
  skipped: number;
  rejected: number;
  /** The first 1,000 rejected records; `onRejected` gets all. */
  rejections: Rejection[];
}

const isText = (value: unknown) => typeof value === 'string';
const TEXTS: Rule = [(value) => Array.isArray(value) && value.every(isText), 'an array of texts'];

const RULES: Rules<ImportOptions> = {
  pattern: TEXT,
  layout: oneOf(...CHOICES.layout),
  fieldPattern: TEXT,
  rename: [(value) => isRecord(value) && Object.values(value).every(isText), 'an object of texts'],
  ignore: TEXTS,
  exclude: TEXTS,
  dates: oneOf(...CHOICES.dates),
  utcOffset: [
    (value) => isText(value) && /^(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)$/.test(value),
    'Z or an offset such as +08:00',
  ],
  separator: TEXT,
  bytes: oneOf(...CHOICES.bytes),
  absent: TEXTS,
  deadline: oneOf(...CHOICES.deadline),
  dryRun: BOOLEAN,
  forget: BOOLEAN,
  onRejected: FUNCTION,
  onProgress: FUNCTION,
};

export interface ResolvedOptions extends Omit<ImportOptions, 'layout'> {
  /** The source format: the `layout` option, renamed because a `Layout` is something else here. */
  format: Choice<'layout'>;
}

/** Checks a user's options, and fills in the defaults of their source format. */
export function resolveOptions(entity: string, options: ImportOptions): ResolvedOptions {
  checkOptions(options, RULES, { label: `importRecords on ${entity}`, entity });
  const refuse = (text: string) =>
    new ValidationError(`An import of ${entity} ${text}.`, { entity });
  if (options.pattern === undefined) throw refuse('needs a `pattern`, such as user:{id}');
  const format = options.layout ?? (options.pattern.includes('{field}') && 'key-per-field');
  if (!format) throw refuse(`needs a \`layout\`: ${CHOICES.layout.join(', ')}`);
  if (options.fieldPattern !== undefined && format !== 'shared-hash') {
    throw refuse('takes `fieldPattern` only with the shared-hash layout');
  }
  if (format !== 'redis-om') return { ...options, format };
  const { dates = 'seconds', separator = '|' } = options;
  return { ...options, format, dates, separator };
}
