import { NotFoundError } from '../../common/errors';
import type { Id } from '../../common/id';
import { fromPttl, toSecondsLeft, type Ttl } from '../../common/ttl';
import { NO_ARGS } from '../../engine/read/reader';
import { isNil } from '../../redis/replies';
import type { StructureTransaction } from '../transaction/structure-transaction';
import type { Definition } from './definition';
import type { StructureOptions } from './options';
import type { RawValue } from './values';
import { StructureWrite } from './write';

/** A structure that keeps one Redis key for each id. */
export abstract class Keyed<Options extends StructureOptions = StructureOptions> {
  /** @internal */
  readonly definition: Definition<Options>;

  /** @internal */
  constructor(definition: Definition<Options>) {
    this.definition = definition;
  }

  /** The id's Redis key. */
  keyOf(id: Id): string {
    return this.definition.keyOf(id);
  }

  /** Removes all that the id holds, and says whether there was anything. */
  delete(id: Id): Promise<boolean> {
    return this.definition.write('delete', id, async (tx) => {
      if (!tx) return (await this.buildDelete(id).commitAndSum()) > 0;
      const existed = await this.existsIn(tx, this.keyOf(id));
      tx.clear(this.buildDelete(id));
      return existed;
    });
  }

  /** Whether the id holds anything. */
  exists(id: Id): Promise<boolean> {
    return this.definition.read('exists', id, async (tx) =>
      tx ? this.existsIn(tx, this.keyOf(id)) : (await this.readTtl(id)) !== undefined,
    );
  }

  /** Seconds left, rounded up, or `null` for no deadline. An empty id is a `NotFoundError`. */
  ttl(id: Id): Promise<number | null> {
    return this.definition.read('ttl', id, async (tx) => {
      const left = await (tx ? this.readTtlIn(tx, id) : this.readTtl(id));
      if (left === undefined) throw new NotFoundError(this.definition.label, id);
      return toSecondsLeft(left);
    });
  }

  /** Gives the id a new deadline, and says whether it held anything. */
  expire(id: Id, seconds: number): Promise<boolean> {
    return this.definition.write('expire', id, (tx) =>
      this.changeTtl(id, this.definition.duration('ttl', seconds), tx),
    );
  }

  /** Removes the id's deadline, and says whether it held anything. */
  persist(id: Id): Promise<boolean> {
    return this.definition.write('persist', id, (tx) =>
      this.changeTtl(id, this.definition.parseTtl(null), tx),
    );
  }

  /** @internal */
  write(id: Id): StructureWrite {
    return new StructureWrite(this.definition, id, this.keyOf(id));
  }

  /** @internal */
  buildDelete(id: Id): StructureWrite {
    return this.write(id).runForReply('UNLINK').markFreeing();
  }

  /** @internal The time left, or undefined if the id holds nothing. */
  protected async readTtl(id: Id): Promise<Ttl | undefined> {
    return fromPttl(await this.definition.reads.call('pttl', this.keyOf(id)));
  }

  /** @internal The write that changes a deadline. It replies 1 if the id holds anything. */
  protected buildSetTtl(id: Id, ttlMs: Ttl): StructureWrite {
    return this.write(id).runForReply('EXISTS').setTtl(ttlMs);
  }

  /** @internal Whether a key holds anything, as a transaction sees it. */
  protected async existsIn(tx: StructureTransaction, key: string): Promise<boolean> {
    const { fields, cleared } = tx.stateOf(key);
    return !fields.empty || (!cleared && (await tx.stored('exists', key)) === 1);
  }

  /** @internal Reads one value or field, or gives null. */
  protected async fetch(
    getCommand: string,
    key: string,
    field: string | undefined,
    tx: StructureTransaction | undefined,
    binary = false,
  ): Promise<RawValue | null> {
    if (tx) return tx.read(getCommand, key, field);
    const args = field === undefined ? NO_ARGS : [field];
    const reply = await this.definition.reads.call(getCommand, key, args, binary);
    return isNil(reply) ? null : (reply as RawValue);
  }

  private async changeTtl(id: Id, ttlMs: Ttl, tx?: StructureTransaction): Promise<boolean> {
    const write = this.buildSetTtl(id, ttlMs);
    if (!tx) return (await write.commitAndSum()) > 0;
    const exists = await this.existsIn(tx, write.key);
    if (exists) tx.write(write, { window: undefined });
    return exists;
  }

  private async readTtlIn(tx: StructureTransaction, id: Id): Promise<Ttl | undefined> {
    const key = this.keyOf(id);
    if (!(await this.existsIn(tx, key))) return undefined;
    const { ttlMs, window = null, cleared } = tx.stateOf(key);
    const left = ttlMs !== undefined || cleared ? ttlMs : await this.readTtl(id);
    return left ?? window;
  }
}
