import type { CurrentTenant } from '../../common/current-tenant';
import { SchemaError, ScopeError } from '../../common/errors';
import { isRecord } from '../../common/values';
import type { Context } from '../../engine/context';
import { isThunk } from '../../schema/decorators/type-option';
import type { EntitySchema } from '../../schema/types';
import { Declaration, type StructureHost, type StructureKind } from './declaration';
import { Definition, type NoTenant } from './definition';
import { followScope } from './follow-scope';
import type { StructureOptions } from './options';
import { PartitionCounts } from './partition-counts';
import { Watcher } from './watcher';

/** Whether two options mean the same, though `[String]` or `() => User` is new at each call. */
function sameOptions(a: unknown, b: unknown, ignored?: string): boolean {
  if (a === b) return true;
  if (isThunk(a) && isThunk(b)) return sameOptions(a(), b());
  if (Array.isArray(a) && Array.isArray(b)) return sameOptions({ ...a }, { ...b });
  if (!isRecord(a) || !isRecord(b)) return false;
  return Object.keys({ ...a, ...b }).every(
    (name) => name === ignored || sameOptions(a[name], b[name]),
  );
}

/** A scope names its structures for each request, and several callers may give one name other options. */
const MAX_VARIANTS = 8;

interface Entry {
  readonly declaration: Declaration;
  /** What the store itself gives for it. A scope's objects are not kept. */
  structure?: object;
}

/** The structures of one store. What it holds does not depend on how many tenants use them. */
export class StructureRegistry implements StructureHost {
  readonly traceIds: boolean;
  readonly partitionCounts: PartitionCounts;
  readonly watcher: Watcher;
  private readonly unscoped = new Map<string, Entry[]>();
  private readonly scoped = new Map<string, Entry[]>();

  constructor(
    readonly context: Context,
    readonly entities: readonly EntitySchema[],
    readonly currentTenant: CurrentTenant,
    options: { readonly traceIds?: boolean },
  ) {
    this.traceIds = options.traceIds ?? false;
    this.partitionCounts = new PartitionCounts(context);
    this.watcher = new Watcher(context);
  }

  /** A tenant's structure, or with no tenant the store's, which is the same object each time. */
  get<Options extends StructureOptions, Structure extends object>(
    kind: StructureKind<Options>,
    name: string,
    options: Options | undefined,
    tenant: string | undefined,
    create: (definition: Definition<Options>) => Structure,
  ): Structure {
    const scoped = tenant !== undefined || options?.scoped === true;
    const entry = this.entryOf(kind, name, options, scoped);
    const declaration = entry.declaration as Declaration<Options>;
    if (tenant === undefined) {
      const resolve = (scope?: string | NoTenant) => create(new Definition(declaration, scope));
      const current = () => this.tenantFor(declaration.label);
      return (entry.structure ??= scoped ? followScope(current, resolve) : resolve()) as Structure;
    }
    if (options?.scoped !== false) return create(new Definition(declaration, tenant));
    throw new SchemaError(
      `A scope's ${declaration.label} is always its tenant's own; name a shared one on the store.`,
    );
  }

  private entryOf<Options extends StructureOptions>(
    kind: StructureKind<Options>,
    name: string,
    options: Options | undefined,
    scoped: boolean,
  ): Entry {
    const entries = scoped ? this.scoped : this.unscoped;
    const label = typeof name === 'string' ? `${kind.name} ${name}` : '';
    const variants = entries.get(label) ?? [];
    const ignored = typeof (options?.scoped ?? false) === 'boolean' ? 'scoped' : undefined;
    const known = variants.find((one) =>
      sameOptions(one.declaration.options, options ?? {}, ignored),
    );
    if (known) return known;
    const entry = {
      declaration: new Declaration(this, kind, name, options, scoped) as Declaration,
    };
    entries.set(label, [entry, ...variants].slice(0, MAX_VARIANTS));
    return entry;
  }

  private tenantFor(entity: string): string | NoTenant {
    try {
      const tenant = this.currentTenant.get();
      if (tenant !== undefined) return tenant;
      const message = `A call on ${entity} needs a tenant, and there is no current scope; name it on store.scope(key), or have the currentScope option give one.`;
      return { error: new ScopeError(message, { entity }) };
    } catch (error) {
      return { error };
    }
  }
}
