import { LimitError, SchemaError, ValidationError } from '../../common/errors';
import type { Id } from '../../common/id';
import { checkArgument, collectOptions, type Rule, type Rules } from '../../common/options';
import { isTraced, trace } from '../../common/tracing';
import { toMilliseconds } from '../../common/ttl';
import type { Context } from '../../engine/context';
import { escapeLevel } from '../../engine/keys/escape';
import { ambientBuffer } from '../../engine/transaction/ambient';
import { checkOptionNames } from '../../query/parse';
import { Ledger } from '../transaction/ledger';
import { SECONDS, type StructureOptions } from './options';
import { Reads } from './reads';

/** What one kind of structure accepts. */
export interface Kind<Options> {
  readonly name: string;
  readonly rules: Rules<Options>;
  /** The options of which the strict policy needs one. */
  readonly deadlines: readonly (keyof Options & string)[];
}

/** A call that works by itself, or with a ledger as a part of a transaction. */
type Joinable<T> = (ledger?: Ledger) => Promise<T>;

/** It starts with a letter, so `<kind>.<name>` is never the hashtag of an entity's partition. */
const NAME = /^\p{L}[\p{L}\p{N}_.-]{0,199}$/u;
const WRITE_OPTIONS = ['ttl'];
const ID: Rule = [
  (id) =>
    typeof id === 'string'
      ? id !== '' && id.isWellFormed()
      : typeof id === 'bigint' || Number.isSafeInteger(id),
  'a safe integer, a bigint, or text that is not empty and has no lone surrogate',
];

/** One named structure: its checked options, its keys, and the way to its hashtag. */
export class Definition<Options extends StructureOptions = StructureOptions> {
  /** The structure as messages name it, such as `counter article.reads`. */
  readonly label: string;
  readonly options: Partial<Options>;
  readonly hashtag: string;
  /** The declared `ttl` in milliseconds. */
  readonly lifetime: number | undefined;
  readonly reads: Reads;
  private readonly base: string;

  constructor(
    readonly context: Context,
    private readonly traceIds: boolean,
    kind: Kind<Options>,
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

    const tag = `${kind.name}.${name}`;
    this.hashtag = context.keyspace.hashtag(options.group ?? tag);
    // No name of an entity or an index holds an @.
    this.base = options.group === undefined ? this.hashtag : `${this.hashtag}@${tag}:`;
    this.lifetime = options.ttl === undefined ? undefined : toMilliseconds(options.ttl);
    this.reads = new Reads(context.connection);
  }

  /** Checks an id and gives its key. A number and its digits are the same id. */
  keyOf(id: Id): string {
    return `${this.base}id:${escapeLevel(this.textOf('id', id))}`;
  }

  /** Checks something that is spelled as an id is. */
  textOf(name: string, id: Id): string {
    return this.short(name, String(checkArgument(this.label, name, id, ID)));
  }

  /** Refuses text that is too long to name something. */
  short(name: string, text: string): string {
    const limit = this.context.policy.maxKeyBytes;
    if (text.length * 3 <= limit || Buffer.byteLength(text) <= limit) return text;
    throw new LimitError(
      `The ${name} of a call on ${this.label} is over ${limit} bytes; shorten it, or raise policy.maxKeyBytes.`,
    );
  }

  meta(name: string): string {
    return `${this.base}meta:${name}`;
  }

  /** Checks a user's seconds, and gives milliseconds. */
  duration(name: string, seconds: unknown): number {
    return toMilliseconds(checkArgument(this.label, name, seconds, SECONDS) as number);
  }

  /** Checks a user's seconds to live, and gives milliseconds. Null is no deadline. */
  toLifetime(seconds: unknown): number | null {
    if (seconds !== null) return this.duration('ttl', seconds);
    if (!this.context.policy.strict) return null;
    const entity = this.label;
    throw new ValidationError(`The strict policy keeps a deadline on ${entity}.`, { entity });
  }

  /** The lifetime that a write starts: its own, or the declared one. Undefined starts none. */
  lifetimeOf(options: unknown): number | null | undefined {
    if (options === undefined) return this.lifetime;
    const { ttl } = checkOptionNames(this.label, options, WRITE_OPTIONS);
    return ttl === undefined ? this.lifetime : this.toLifetime(ttl);
  }

  /** Runs a write. Inside a transaction it joins that, and `body` is given the ledger. */
  write<T>(operation: string, id: unknown, body: Joinable<T>): Promise<T> {
    const ledger = this.ledger();
    return ledger
      ? ledger.run(operation, id, true, () => body(ledger))
      : this.run(operation, id, body);
  }

  /** As `write`, for a read. It does not join where a Cluster keeps it from the commit. */
  read<T>(operation: string, id: unknown, body: Joinable<T>): Promise<T> {
    const ledger = this.ledger();
    return ledger?.buffer.reaches(this.hashtag)
      ? ledger.run(operation, id, false, () => body(ledger))
      : this.run(operation, id, body);
  }

  /** Runs a write that a transaction cannot hold back, and so refuses it inside one. */
  writeAlone<T>(operation: string, id: unknown, body: () => Promise<T>): Promise<T> {
    if (!this.ledger()) return this.run(operation, id, body);
    const entity = this.label;
    const message = `${operation} on ${entity} cannot be a part of a transaction; call it in store.outsideTransaction().`;
    return Promise.reject(new ValidationError(message, { entity }));
  }

  /** The structure's ledger in the caller's transaction, if there is one. */
  ledger(): Ledger | undefined {
    const buffer = ambientBuffer(this.context);
    return buffer && new Ledger(buffer, this);
  }

  /** Runs an operation that `close` waits for, in a span if anyone listens. */
  run<T>(
    operation: string,
    id: unknown,
    body: () => Promise<T>,
    inFlight = this.context.inFlight,
  ): Promise<T> {
    if (!isTraced()) return inFlight.run(body);
    const shown = this.traceIds && id !== undefined && { id };
    return trace({ operation, entity: this.label, ...shown }, () => inFlight.run(body));
  }
}
