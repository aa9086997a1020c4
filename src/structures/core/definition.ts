import { LimitError, SchemaError, ValidationError } from '../../common/errors';
import type { Id } from '../../common/id';
import {
  checkArgument,
  checkOptions,
  collectOptions,
  type OptionsOwner,
  type Rule,
  type Rules,
} from '../../common/options';
import { runOperation } from '../../common/tracing';
import { parseTtl, toMilliseconds, ttlOption, type Ttl } from '../../common/ttl';
import { exceedsBytes } from '../../common/values';
import type { Context } from '../../engine/context';
import { StructureKeys } from '../../engine/keys/structure-keys';
import { ambientBuffer } from '../../engine/transaction/ambient';
import { StructureTransaction } from '../transaction/structure-transaction';
import { SECONDS, type StructureOptions } from './options';
import { Reads } from './reads';

/** What one kind of structure accepts. */
export interface StructureKind<Options> {
  readonly name: string;
  readonly rules: Rules<Options>;
  /** The options that set a deadline. At most one may be given, and the strict policy needs one. */
  readonly deadlines: readonly (keyof Options & string)[];
  /** Losing any of its keys does no harm, so it may be used on a server that evicts any key. */
  readonly evictable?: true;
}

/** The body of a call. It is given `tx` if the call is part of a transaction. */
type CallBody<T> = (tx?: StructureTransaction) => Promise<T>;

/** A name starts with a letter, so `<kind>.<name>` is never the hashtag of an entity's partition. */
const NAME = /^\p{L}[\p{L}\p{N}_.-]{0,199}$/u;
const ID: Rule = [
  (id) =>
    typeof id === 'string'
      ? id !== '' && id.isWellFormed()
      : typeof id === 'bigint' || Number.isSafeInteger(id),
  'a safe integer, a bigint, or text that is not empty and has no lone surrogate',
];

/** One named structure: its checked options, its keys, and how its calls are run. */
export class Definition<Options extends StructureOptions = StructureOptions> {
  /** The structure as messages name it, such as `counter article.reads`. */
  readonly label: string;
  readonly options: Partial<Options>;
  readonly keys: StructureKeys;
  readonly hashtag: string;
  /** The declared `ttl` in milliseconds. */
  readonly ttlMs: number | undefined;
  readonly reads: Reads;
  private readonly optionsOwner: OptionsOwner;

  constructor(
    readonly context: Context,
    readonly traceIds: boolean,
    kind: StructureKind<Options>,
    name: string,
    given: Options | undefined,
  ) {
    if (typeof name !== 'string' || !NAME.test(name)) {
      throw new SchemaError(
        `The name of a ${kind.name} must start with a letter and hold up to 200 letters, digits, _, - and dots; put what varies in the id.`,
      );
    }
    const label = (this.label = `${kind.name} ${name}`);
    const problems: string[] = [];
    const options = (this.options = collectOptions(given, kind.rules, label, problems));
    const { deadlines } = kind;
    const declared = deadlines.filter((option) => options[option] !== undefined);
    if (declared.length > 1) problems.push(`${label} has ${declared.join(' and ')}; remove one.`);
    if (context.policy.strict && deadlines.length > 0 && declared.length === 0) {
      problems.push(
        `The strict policy needs a deadline on ${label}; give it a ${deadlines.join(' or a ')}.`,
      );
    }
    if (problems.length > 0) throw new SchemaError(problems);
    if (!kind.evictable) context.eviction.assertKeeps(`the data of ${label}`);

    this.keys = new StructureKeys(context.keyspace, {
      kind: kind.name,
      name,
      group: options.group,
      partitions: 1,
    });
    this.hashtag = this.keys.hashtag;
    this.ttlMs = options.ttl === undefined ? undefined : toMilliseconds(options.ttl);
    this.optionsOwner = { label: `A call on ${label}`, entity: label };
    this.reads = new Reads(context.connection);
  }

  /** Checks an id and gives its key. A number and its digits are the same id. */
  keyOf(id: Id): string {
    return this.keys.id(this.idText('id', id));
  }

  /** Checks an id or a map's field, and gives it as text. */
  idText(name: string, id: Id): string {
    return this.checkKeyBytes(name, String(checkArgument(this.label, name, id, ID)));
  }

  /** Refuses an id, field or member that is over `policy.maxKeyBytes`. */
  checkKeyBytes(name: string, text: string): string {
    const limit = this.context.policy.maxKeyBytes;
    if (!exceedsBytes(text, limit)) return text;
    throw new LimitError(
      `The ${name} of a call on ${this.label} is over ${limit} bytes; shorten it, or raise policy.maxKeyBytes.`,
    );
  }

  /** Checks the options of one call. */
  checkOptions<CallOptions>(given: CallOptions, rules: Rules<CallOptions>): Partial<CallOptions> {
    return checkOptions(given, rules, this.optionsOwner);
  }

  /** Checks a user's seconds, and gives milliseconds. */
  duration(name: string, seconds: unknown): number {
    return toMilliseconds(checkArgument(this.label, name, seconds, SECONDS) as number);
  }

  /** Checks a user's seconds to live, and gives milliseconds. Null is no deadline. */
  parseTtl(seconds: unknown): Ttl {
    return parseTtl(this.label, seconds, SECONDS, this.context.policy);
  }

  /** The ttl that a write sets: its own, or else the declared one. Undefined keeps the deadline. */
  ttlForWrite(options: unknown): Ttl | undefined {
    const ttl = ttlOption(this.label, options);
    return ttl === undefined ? this.ttlMs : this.parseTtl(ttl);
  }

  /** Runs a write. Inside a transaction, the write joins it. */
  write<T>(operation: string, id: unknown, body: CallBody<T>): Promise<T> {
    const tx = this.currentTransaction();
    return tx ? tx.run(operation, id, true, () => body(tx)) : this.run(operation, id, body);
  }

  /** Runs a read. It joins a transaction, unless on a Cluster that commits to another hashtag. */
  read<T>(operation: string, id: unknown, body: CallBody<T>): Promise<T> {
    const tx = this.currentTransaction();
    return tx?.buffer.reaches(this.hashtag)
      ? tx.run(operation, id, false, () => body(tx))
      : this.run(operation, id, body);
  }

  /** Runs a write that cannot be buffered, and refuses it inside a transaction. */
  writeOutsideTransaction<T>(operation: string, id: unknown, body: () => Promise<T>): Promise<T> {
    if (!this.currentTransaction()) return this.run(operation, id, body);
    const entity = this.label;
    const message = `${operation} on ${entity} cannot be a part of a transaction; call it in store.outsideTransaction().`;
    return Promise.reject(new ValidationError(message, { entity }));
  }

  /** The structure's part of the caller's transaction, if there is one. */
  currentTransaction(): StructureTransaction | undefined {
    const buffer = ambientBuffer(this.context);
    return buffer && new StructureTransaction(buffer, this);
  }

  /** Runs an operation that `close` waits for, in a span if anyone listens. */
  run<T>(
    operation: string,
    id: unknown,
    body: () => Promise<T>,
    inFlight = this.context.inFlight,
  ): Promise<T> {
    return runOperation(this, inFlight, operation, id, body);
  }
}
