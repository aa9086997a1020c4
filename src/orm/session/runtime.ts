import type { CurrentTenant } from '../../common/current-tenant';
import type { Traced } from '../../common/tracing';
import type { RecordCache } from '../../records/cache/record-cache';
import type { RecordCaches } from '../../records/cache/caches';
import { IdGenerator } from '../../records/ids/id-generator';
import type { Table } from '../../records/table';
import { partitionKeyOf } from '../../schema/partition-key';
import type { Lifecycle } from '../hooks/lifecycle';
import type { Includable } from '../relations/relations';
import type { DeleteRules } from '../relations/rules';

/** What the entities of one store share. */
export interface SharedRuntime {
  readonly rules: DeleteRules;
  readonly caches: RecordCaches;
  readonly traceIds: boolean;
  readonly currentTenant: CurrentTenant;
}

/** The parts of one entity that last as long as its store, and are the same in every session. */
export class EntityRuntime implements Traced {
  readonly label: string;
  readonly traceIds: boolean;
  readonly rules: DeleteRules;
  readonly currentTenant: CurrentTenant;
  readonly ids: IdGenerator;
  readonly cache: RecordCache | undefined;
  /** Whether the entity has a partition key. */
  readonly scoped: boolean;

  constructor(
    readonly table: Table,
    shared: SharedRuntime,
    readonly lifecycle: Lifecycle | undefined = undefined,
    /** The relations that `include` can fill, by property. */
    readonly includable: ReadonlyMap<string, Includable> = new Map(),
  ) {
    this.label = table.declared.name;
    this.traceIds = shared.traceIds;
    this.rules = shared.rules;
    this.currentTenant = shared.currentTenant;
    this.ids = new IdGenerator(table);
    this.cache = shared.caches.create(table);
    this.scoped = partitionKeyOf(table.declared) !== undefined;
  }
}
