import { NotFoundError } from '../../common/errors';
import type { Id } from '../../common/id';
import { NO_ARGS } from '../../engine/read/reader';
import type { Ledger } from '../transaction/ledger';
import type { Definition } from './definition';
import type { StructureOptions } from './options';
import { isNil } from './reads';
import type { Raw } from './values';
import { Write } from './write';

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
    return this.definition.write('delete', id, async (ledger) => {
      if (!ledger) return (await this.deletion(id).count()) > 0;
      const existed = await this.existsIn(ledger, this.keyOf(id));
      ledger.clear(this.deletion(id));
      return existed;
    });
  }

  /** Whether the id holds anything. */
  exists(id: Id): Promise<boolean> {
    return this.definition.read('exists', id, async (ledger) =>
      ledger ? this.existsIn(ledger, this.keyOf(id)) : (await this.remaining(id)) !== -2,
    );
  }

  /** Seconds left, rounded up, or `null` for no deadline. An empty id is a `NotFoundError`. */
  ttl(id: Id): Promise<number | null> {
    return this.definition.read('ttl', id, async (ledger) => {
      const left = await (ledger ? this.remainingIn(ledger, id) : this.remaining(id));
      if (left === -2) throw new NotFoundError(this.definition.label, id);
      return left === -1 ? null : Math.ceil(left / 1000);
    });
  }

  /** Gives the id a new deadline, and says whether it held anything. */
  expire(id: Id, seconds: number): Promise<boolean> {
    return this.definition.write('expire', id, (ledger) =>
      this.setTtl(id, this.definition.duration('ttl', seconds), ledger),
    );
  }

  /** Removes the id's deadline, and says whether it held anything. */
  persist(id: Id): Promise<boolean> {
    return this.definition.write('persist', id, (ledger) =>
      this.setTtl(id, this.definition.toLifetime(null), ledger),
    );
  }

  /** @internal */
  write(id: Id): Write {
    return new Write(this.definition, id, this.keyOf(id));
  }

  /** @internal */
  deletion(id: Id): Write {
    return this.write(id).ask('UNLINK').freeing();
  }

  /** @internal Milliseconds left, as PTTL gives them. */
  protected async remaining(id: Id): Promise<number> {
    return Number(await this.definition.reads.call('pttl', this.keyOf(id)));
  }

  /** @internal The write that changes a deadline. It replies 1 if the id holds anything. */
  protected ttlWrite(id: Id, lifetime: number | null): Write {
    return this.write(id).ask('EXISTS').live(lifetime);
  }

  /** @internal Whether a key holds anything, as a transaction sees it. */
  protected async existsIn(ledger: Ledger, key: string): Promise<boolean> {
    const { fields, cleared } = ledger.stateOf(key);
    return fields.size > 0 || (!cleared && (await ledger.stored('exists', key)) === 1);
  }

  /** @internal One value or field, or null. */
  protected async fetch(
    getter: string,
    key: string,
    field: string | undefined,
    ledger: Ledger | undefined,
    binary = false,
  ): Promise<Raw | null> {
    if (ledger) return ledger.read(getter, key, field);
    const args = field === undefined ? NO_ARGS : [field];
    const reply = await this.definition.reads.call(getter, key, args, binary);
    return isNil(reply) ? null : (reply as Raw);
  }

  private async setTtl(id: Id, lifetime: number | null, ledger?: Ledger): Promise<boolean> {
    const write = this.ttlWrite(id, lifetime);
    if (!ledger) return (await write.count()) > 0;
    const exists = await this.existsIn(ledger, write.key);
    if (exists) ledger.write(write, { window: undefined });
    return exists;
  }

  private async remainingIn(ledger: Ledger, id: Id): Promise<number> {
    const key = this.keyOf(id);
    if (!(await this.existsIn(ledger, key))) return -2;
    const { lifetime, window = -1, cleared } = ledger.stateOf(key);
    const left = lifetime !== undefined || cleared ? (lifetime ?? -1) : await this.remaining(id);
    return left < 0 ? window : left;
  }
}
