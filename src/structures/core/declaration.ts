import type { CurrentTenant } from '../../common/current-tenant';
import { SchemaError } from '../../common/errors';
import { collectOptions, type OptionsOwner, type Rules } from '../../common/options';
import { toMilliseconds } from '../../common/ttl';
import type { Context } from '../../engine/context';
import type { StructurePlacement } from '../../engine/keys/structure-keys';
import { TENANT_PARTITIONS } from '../../schema/partition-key';
import type { EntitySchema } from '../../schema/types';
import type { StructureOptions } from './options';
import type { PartitionCheck } from './partition-check';
import { isInGroup, type PartitionCounts } from './partition-counts';
import { Reads } from './reads';

/** What one kind of structure accepts. */
export interface StructureKind<Options> {
  readonly name: string;
  readonly rules: Rules<Options>;
  /** The options that set a deadline. At most one may be given, and the strict policy needs one. */
  readonly deadlines: readonly (keyof Options & string)[];
  /** Losing any of its keys does no harm, so it may be used on a server that evicts any key. */
  readonly evictable?: true;
  /** Why its ids cannot be spread over partitions, if they cannot. */
  readonly indivisible?: string;
}

/** What the structures of one store have in common. */
export interface StructureHost {
  readonly context: Context;
  readonly traceIds: boolean;
  readonly currentTenant: CurrentTenant;
  /** The entities that the store was opened with. */
  readonly entities: readonly EntitySchema[];
  readonly partitionCounts: PartitionCounts;
}

/** A name starts with a letter, so `<kind>.<name>` is never the hashtag of an entity's partition. */
const NAME = /^\p{L}[\p{L}\p{N}_.-]{0,199}$/u;

/** How many partitions a structure's tenants are spread over. */
function tenantPartitions(
  label: string,
  { group, partitions }: StructureOptions,
  entities: readonly EntitySchema[],
): number {
  if (group === undefined) return partitions ?? TENANT_PARTITIONS;
  const entity = entities.find((schema) => isInGroup(schema, group));
  if (entity && (partitions ?? entity.partitions) === entity.partitions) return entity.partitions;
  if (!entity && partitions !== undefined) return partitions;
  throw new SchemaError(
    entity
      ? `A tenant's ${label} has the ${entity.partitions} partitions of the group ${group}; remove its \`partitions\`.`
      : `A tenant's ${label} needs the number of partitions of the group ${group}; list an entity of that group in \`entities\`, or give the structure that number as \`partitions\`.`,
  );
}

/** A structure's name and checked options, and the state that the objects of all its tenants share. */
export class Declaration<Options extends StructureOptions = StructureOptions> {
  /** The structure as messages name it, such as `counter article.reads`. */
  readonly label: string;
  readonly options: Partial<Options>;
  readonly placement: StructurePlacement;
  /** The declared `ttl` in milliseconds. */
  readonly ttlMs: number | undefined;
  readonly reads: Reads;
  readonly optionsOwner: OptionsOwner;
  /** Undefined if nothing that is stored could contradict its number of partitions. */
  readonly check: PartitionCheck | undefined;
  private readonly parts = new Map<string, unknown>();

  constructor(
    readonly host: StructureHost,
    kind: StructureKind<Options>,
    name: string,
    given: Options | undefined,
    /** Each tenant has its own. */
    readonly scoped: boolean,
  ) {
    const { context } = host;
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
    if (kind.indivisible && !scoped && (options.partitions ?? 1) > 1) {
      problems.push(
        `Outside a scope ${label} cannot have partitions, as ${kind.indivisible}; use several names.`,
      );
    }
    if (problems.length > 0) throw new SchemaError(problems);
    if (!kind.evictable) context.eviction.assertKeeps(`the data of ${label}`);

    const partitions = scoped
      ? tenantPartitions(label, options, host.entities)
      : (options.partitions ?? 1);
    this.placement = { kind: kind.name, name, group: options.group, partitions };
    this.ttlMs = options.ttl === undefined ? undefined : toMilliseconds(options.ttl);
    this.optionsOwner = { label: `A call on ${label}`, entity: label };
    this.reads = new Reads(context.connection, partitions > 1);
    const { placement } = this;
    this.check = host.partitionCounts.checkFor({
      label,
      placement,
      scoped,
      durable: !kind.evictable,
    });
  }

  /** The one value of this name, such as a codec. It must not grow with the number of tenants. */
  shared<T>(name: string, create: () => T): T {
    let part = this.parts.get(name) as T | undefined;
    if (!part) this.parts.set(name, (part = create()));
    return part;
  }
}
