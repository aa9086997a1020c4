/** Runs a field's `transformer`, which stands between the class's value and that of the stored type. */
import { ValidationError } from '../../common/errors';
import type { Transformer } from '../decorators/fields';
import type { Pack, Unpack } from '../field-types/scalar-type';
import type { ClassModel } from '../model';
import { nameOf, refuse, type ValidationContext } from '../validation-context';

/** A transformer whose faults name its field. */
export class FieldTransformer {
  constructor(
    private readonly context: ValidationContext,
    private readonly transformer: Transformer,
  ) {}

  to(value: unknown): unknown {
    return this.call('to', value);
  }

  from(stored: unknown): unknown {
    return this.call('from', stored);
  }

  /** Puts the transformer around the conversions of the stored type. */
  around(pack: Pack, unpack: Unpack | undefined): { pack: Pack; unpack: Unpack } {
    const load = (row: unknown) => this.from(unpack ? unpack(row) : row);
    return {
      unpack: load,
      pack: (value, base) => {
        const row = pack(this.to(value), base);
        if (row === base) return row;
        if (base !== undefined && base !== null) {
          // A value that was stored in another spelling, or under another nonce, is not an edit.
          const loaded = load(base);
          if (loaded === value || pack(this.to(loaded), base) === row) return base;
        }
        // What `from` refuses would make a record that can never be loaded.
        load(row);
        return row;
      },
    };
  }

  private call(direction: keyof Transformer, value: unknown): unknown {
    const { context } = this;
    let result: unknown;
    try {
      result = this.transformer[direction](value);
    } catch (cause) {
      // The cause's message may hold the value, so it is not repeated. Nor does the message point to
      // the cause, which a hidden field's error and an import's rejection lack.
      throw new ValidationError(
        `${nameOf(context)} has a value that its transformer's \`${direction}\` refuses; correct the value, or the transformer.`,
        { entity: context.entity, field: context.path, cause },
      );
    }
    if (result instanceof Promise) {
      result.catch(() => undefined);
      refuse(context, `has an async \`${direction}\` in its transformer; do that work in a hook`);
    }
    const text = `got nothing from its transformer's \`${direction}\`; give it a value that this takes`;
    return result ?? refuse(context, text);
  }
}

/** The transformer of the field that a context names, if the class gives it one. */
export function transformerAt(
  model: ClassModel | undefined,
  context: ValidationContext,
): FieldTransformer | undefined {
  const transformer = model?.transformers.get(context.path);
  return transformer && new FieldTransformer(context, transformer);
}
