import { KeywrightError } from '../../common/errors';
import type { Id, RecordId } from '../../common/id';
import type { Written } from '../write/mutation';

/** A write is stored, but a hook threw afterwards. `cause` is what it threw. */
export class AfterHookError<Key extends RecordId = Id> extends KeywrightError {
  override name = 'AfterHookError';
  readonly entity: string;
  readonly id: Key;
  /** The decorator's name, such as `AfterInsert`. */
  readonly hook: string;
  #written: Written | undefined;

  /** @internal */
  constructor(written: Written, hook: string, cause: unknown) {
    const { layout, before, after } = written;
    const entity = layout.schema.name;
    super(`A write to ${entity} is stored, but its @${hook} hook threw; see \`cause\`.`, { cause });
    this.entity = entity;
    this.id = layout.idValue(layout.idOfRow((after ?? before)!.row)) as Key;
    this.hook = hook;
    this.#written = written;
  }

  /** @internal Gives the stored write once, so that an outer call cannot mistake it for its own. */
  takeWritten(): Written | undefined {
    const written = this.#written;
    this.#written = undefined;
    return written;
  }
}
