import { NotFoundError } from '../../errors';
import type { Id } from '../../schema/types';
import type { Definition } from './definition';
import type { StructureOptions } from './options';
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
    return this.definition.run('delete', id, async () => (await this.deletion(id).count()) > 0);
  }

  /** Whether the id holds anything. */
  exists(id: Id): Promise<boolean> {
    return this.definition.run('exists', id, async () => (await this.remaining(id)) !== -2);
  }

  /** Seconds left, rounded up, or `null` for no deadline. An id that holds nothing is a `NotFoundError`. */
  ttl(id: Id): Promise<number | null> {
    return this.definition.run('ttl', id, async () => {
      const left = await this.remaining(id);
      if (left === -2) throw new NotFoundError(this.definition.label, id);
      return left === -1 ? null : Math.ceil(left / 1000);
    });
  }

  /** Gives the id a new deadline, and says whether it held anything. */
  expire(id: Id, seconds: number): Promise<boolean> {
    return this.definition.run('expire', id, () =>
      this.relive(id, this.definition.duration('ttl', seconds)),
    );
  }

  /** Removes the id's deadline, and says whether it held anything. */
  persist(id: Id): Promise<boolean> {
    return this.definition.run('persist', id, () =>
      this.relive(id, this.definition.toLifetime(null)),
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

  /** @internal */
  protected async relive(id: Id, lifetime: number | null): Promise<boolean> {
    return (await this.write(id).ask('EXISTS').live(lifetime).count()) > 0;
  }
}
