import { CorruptRecordError, UnknownOutcomeError } from '../../common/errors';
import { valueLimit } from '../../common/policy';
import { commitPlan } from '../../engine/commit-plan';
import { MAX_ARGUMENTS } from '../../engine/commit/call';
import { readAt, type Location } from '../../engine/commit/location';
import type { Plan } from '../../engine/commit/plan';
import { nextToken, TOKEN_LENGTH } from '../../engine/keys/token';
import { throwStaleRecord } from '../../engine/stale';
import { dateToText } from '../../schema/codec/date-text';
import { hashCodec } from '../../schema/codec/hash';
import { STAMP_NAME, type HashCodec, type Row, type Stored } from '../../schema/codec/types';
import { reviseNote } from '../expiry/note';
import { decodeAt } from '../formats/record-format';
import type { Layout } from '../layout';
import { expectStored, MustRead, refuseBlindWrite } from './blind-guards';
import { expectRecord } from './record-guard';

/** The largest record that a commit returns. Its receipt keeps a copy, for when the reply is lost. */
const MAX_RETURNED_BYTES = 16 * 1024;
const MAX_STAMP_LENGTH = 32;
/** No date is as short as the marker for null. */
const DATE_LENGTH = { min: 3, max: 64 };

/** What a hash held for each of the codec's fields. */
type HashValues = (string | false)[];

function throwMustRead(): never {
  throw new MustRead();
}

const patchers = new WeakMap<Layout, BlindPatcher | null>();

/** Overwrites fields of a layout's hashes without reading them first. The commit returns the old values. */
export class BlindPatcher {
  /** The top-level fields that an index holds. */
  private readonly indexed: ReadonlySet<number>;
  private readonly codec: HashCodec;
  /** A record is within its size limit if its old values and the patch fit in this. */
  private readonly room: number;

  private constructor(private readonly layout: Layout) {
    const { schema, indexedPositions, policy } = layout;
    this.indexed = new Set(indexedPositions);
    this.codec = hashCodec(schema);
    // The limit also counts the names, and the defaults of absent fields, which the schema holds.
    const overhead = Buffer.byteLength(JSON.stringify([this.codec.fields, schema.fields]));
    this.room = valueLimit(policy).bytes - overhead;
  }

  /** Null unless each record is a hash that one command can read. */
  static of(layout: Layout): BlindPatcher | null {
    let patcher = patchers.get(layout);
    if (patcher === undefined) {
      const fits = (layout.format.hashFields?.length ?? Infinity) <= MAX_ARGUMENTS;
      patchers.set(layout, (patcher = fits ? new BlindPatcher(layout) : null));
    }
    return patcher;
  }

  /** Whether a write of these top-level fields, and of the managed ones, changes no index entry. */
  canOverwrite(positions: readonly number[]): boolean {
    const { indexed } = this;
    const { version, updatedAt } = this.layout.at;
    return (
      !indexed.has(version) && !indexed.has(updatedAt) && !positions.some((at) => indexed.has(at))
    );
  }

  /**
   * Gives a record the values that `row` has at `positions`, its `@UpdatedAt`, and the next version.
   * It may throw `NoRecord` or `MustRead`.
   */
  async commit(id: string, row: Row, positions: readonly number[]) {
    const { layout } = this;
    const { version, updatedAt } = layout.at;
    const partition = layout.partitions.of(id);
    const location = partition.locate(id);
    const written = updatedAt < 0 ? positions : [...positions, updatedAt];
    const values: Row = [];
    for (const at of written) values[at] = row[at];
    const revision = nextToken();
    const [reply] = await commitPlan(
      layout.context,
      partition.hashtag,
      (plan) => this.plan(plan, id, values, written, revision),
      partition.userCommitOptions,
    ).catch((error: unknown) => {
      // A guard cannot tell a damaged value from a key of another type. A read names the cause.
      if (error instanceof CorruptRecordError) refuseBlindWrite(layout);
      throw error;
    });
    const old = JSON.parse((reply as Buffer).toString()) as HashValues;
    if (old.length === 0) {
      throw new UnknownOutcomeError(
        `The reply to a patch of ${layout.schema.name} was lost, and purge() has since erased its result. Read the records in \`ids\` before trying again.`,
        [layout.idValue(id)],
      );
    }
    const stamp = revision + (old[0] as string).slice(TOKEN_LENGTH);
    let before: Stored;
    try {
      before = decodeAt(location, (held) => this.codec.decode(held), old)!;
    } catch (error) {
      const changed = [...written, version].flatMap((at) => layout.schema.fields[at]?.name ?? []);
      await this.restore(id, reply as Buffer, [STAMP_NAME, ...changed], stamp, error);
      // The read gives the error, and a caller that tries again does not write the record again.
      refuseBlindWrite(layout);
    }
    const after = before.row.slice();
    for (const at of written) after[at] = row[at];
    if (version >= 0) after[version] = (after[version] as number) + 1;
    return { layout, before, after: { row: after, stamp } };
  }

  private plan(plan: Plan, id: string, values: Row, written: readonly number[], revision: string) {
    const { layout, codec } = this;
    const partition = layout.partitions.of(id);
    const location = partition.locate(id);
    const { key } = location;
    const { expiring } = partition;
    const refuse = () => refuseBlindWrite(layout);
    const pairs = codec.encode(values, revision);
    let bytes = 0;
    for (const text of pairs) bytes += Buffer.byteLength(text);
    const max = Math.min(MAX_RETURNED_BYTES, this.room - bytes);
    if (max <= 0) throw new MustRead();

    expectStored(plan, partition, location);
    const stampLength = { name: 'HSTRLEN', key, args: [STAMP_NAME] };
    plan.expect(
      { read: stampLength, min: TOKEN_LENGTH, max: expiring ? MAX_STAMP_LENGTH : TOKEN_LENGTH },
      ({ size }) => (size > TOKEN_LENGTH && !expiring ? partition.markExpiring() : refuse()),
    );
    const read = { name: 'HMGET', key, args: codec.fields };
    plan.expect({ read, min: 0, max, returned: true, bytes: max + bytes }, refuse);
    plan.effort += codec.fields.length >> 3;
    plan.markGrowing().ids.push(layout.idValue(id));
    this.planManagedFields(plan, location, values, refuse);

    if (expiring) {
      // The rest of the stamp is the deadline, which stays.
      plan.run({ name: 'HSETHEAD', key, args: pairs.splice(0, 2) });
      reviseNote(plan, partition.keys.note(id), revision);
    }
    const { fields } = layout.schema;
    const unset = written.filter((at) => values[at] === undefined).map((at) => fields[at].name);
    plan.runEach('HSET', key, pairs).runEach('HDEL', key, unset);
  }

  /** A record from before the class had `@Version` or `@CreatedAt` gets those from a write that reads. */
  private planManagedFields(plan: Plan, { key }: Location, values: Row, refuse: () => never): void {
    const { at, schema } = this.layout;
    if (at.updatedAt >= 0) {
      // A patch that a later write has overtaken reads first, or it would set the date back.
      const read = readAt({ key, field: schema.fields[at.updatedAt].name });
      plan.expect({ read, notAfter: dateToText(values[at.updatedAt] as number) }, throwMustRead);
    }
    if (at.createdAt >= 0) {
      const read = { name: 'HSTRLEN', key, args: [schema.fields[at.createdAt].name] };
      plan.expect({ read, ...DATE_LENGTH }, refuse);
    }
    if (at.version >= 0) {
      const field = schema.fields[at.version].name;
      const max = Number.MAX_SAFE_INTEGER - 1;
      plan.expect({ read: readAt({ key, field }), min: 1, max }, refuse);
      plan.run({ name: 'HNEXT', key, args: [field] });
    }
  }

  /** Takes back a patch of a record that turned out to be damaged, which only its codec can tell. */
  private async restore(
    id: string,
    reply: Buffer,
    changed: readonly string[],
    stamp: string,
    cause: unknown,
  ): Promise<void> {
    const { layout } = this;
    const { fields } = this.codec;
    const partition = layout.partitions.of(id);
    const location = partition.locate(id);
    // One character for each byte, since a damaged value need not be UTF-8.
    const old = JSON.parse(reply.toString('latin1')) as HashValues;
    const pairs: (string | Buffer)[] = [];
    const absent: string[] = [];
    fields.forEach((name, at) => {
      const value = old[at];
      if (!changed.includes(name)) return;
      if (value === false) absent.push(name);
      else pairs.push(name, Buffer.from(value, 'latin1'));
    });
    try {
      await partition.commit((plan) => {
        expectRecord(plan, layout, location, { row: [], stamp }, throwStaleRecord);
        plan.runEach('HSET', location.key, pairs).runEach('HDEL', location.key, absent);
        reviseNote(plan, partition.keys.note(id), (old[0] as string).slice(0, TOKEN_LENGTH));
      });
    } catch {
      throw new UnknownOutcomeError(
        `A record of ${layout.schema.name} is damaged, and a patch of it may have applied; restore the record or delete it.`,
        [layout.idValue(id)],
        { cause },
      );
    }
  }
}
