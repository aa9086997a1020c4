import { hashText } from '../engine/keys/hash';
import { Partition, type PartitionSettings } from './partition';

/** The partitions of one layout, and which of them a record belongs to. */
export class Partitions {
  readonly all: readonly Partition[];

  constructor(settings: PartitionSettings) {
    const length = settings.compiled.schema.partitions;
    this.all = Array.from({ length }, (_, number) => new Partition(settings, number));
  }

  /** The partition of an id, or of a unique value. */
  of(text: string): Partition {
    const { all } = this;
    return all[all.length === 1 ? 0 : hashText(text) % all.length];
  }

  /** Throws `StaleSchema` unless the epoch in Redis is still that of the layout. */
  confirmEpoch(): Promise<unknown> {
    return this.all[0].confirmEpoch();
  }

  /** Finishes the page splits and removals that are due. */
  async flush(): Promise<void> {
    await Promise.all(this.all.map((partition) => partition.flush()));
  }
}
