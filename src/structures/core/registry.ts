import { isRecord } from '../../common/values';
import type { Context } from '../../engine/context';
import { isThunk } from '../../schema/decorators/type-option';
import { Definition, type StructureKind } from './definition';
import type { StructureOptions } from './options';

/** Whether two options mean the same, though `[String]` or `() => User` is new at each call. */
function sameOptions(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (isThunk(a) && isThunk(b)) return sameOptions(a(), b());
  if (Array.isArray(a) && Array.isArray(b)) return sameOptions({ ...a }, { ...b });
  if (!isRecord(a) || !isRecord(b)) return false;
  return Object.keys({ ...a, ...b }).every((name) => sameOptions(a[name], b[name]));
}

/** The structures of one store, so that naming one again gives the same object. */
export class StructureRegistry {
  private readonly named = new Map<string, { options: object; structure: unknown }>();

  constructor(
    private readonly context: Context,
    private readonly traceIds: boolean,
  ) {}

  get<Options extends StructureOptions, Structure>(
    kind: StructureKind<Options>,
    name: string,
    options: Options | undefined,
    create: (definition: Definition<Options>) => Structure,
  ): Structure {
    const label = typeof name === 'string' ? `${kind.name} ${name}` : '';
    const known = this.named.get(label);
    if (known && sameOptions(known.options, options ?? {})) return known.structure as Structure;
    const definition = new Definition(this.context, this.traceIds, kind, name, options);
    const structure = create(definition);
    this.named.set(label, { options: definition.options, structure });
    return structure;
  }
}
