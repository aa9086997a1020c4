import { hashText } from '../engine/keys/hash';
import { partitionOfTenant, tenantLevel } from '../engine/keys/scoped-id';
import type { IndexKind } from '../indexes/kinds/index-kind';
import { Partition, type PartitionSettings } from './partition';

/** The partitions of one layout, and which of them a record belongs to. */
export class Partitions {
  readonly all: readonly Partition[];
  private readonly scoped: boolean;

  constructor(settings: PartitionSettings) {
    const length = settings.compiled.schema.partitions;
    this.scoped = settings.compiled.tenantType !== undefined;
    this.all = Array.from({ length }, (_, number) => new Partition(settings, number));
  }

  /** The partition of a record. */
  of(id: string): Partition {
    return this.byHash(this.scoped ? tenantLevel(id) : id);
  }

  /** The partition of all of a tenant's records. */
  ofTenant(tenant: string): Partition {
    return this.all[partitionOfTenant(tenant, this.all.length)];
  }

  /** The partition of the claim on a unique value. */
  ofClaim({ scopedClaims }: IndexKind, value: string): Partition {
    return this.byHash(scopedClaims ? tenantLevel(value) : value);
  }

  /** Throws `StaleSchema` unless the epoch in Redis is still that of the layout. */
  confirmEpoch(): Promise<unknown> {
    return this.all[0].confirmEpoch();
  }

  /** Finishes the page splits and removals that are due. */
  async flush(): Promise<void> {
    await Promise.all(this.all.map((partition) => partition.flush()));
  }

  private byHash(text: string): Partition {
    const { all } = this;
    return all[all.length === 1 ? 0 : hashText(text) % all.length];
  }
}
