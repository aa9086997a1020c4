import type { Context } from '../../engine/context';
import { partitionCountField } from '../../engine/keys/structure-keys';
import { parseStructureKey, placeKey } from '../../engine/keys/structure-parse';
import { PartitionCounts } from '../../structures/core/partition-counts';

type Line = Record<string, unknown>;

/** Moves dumped keys to where their structure looks for them, if it has other partitions here. */
export class KeyPlacer {
  private readonly counts: PartitionCounts;
  private readonly byStructure = new Map<string, number | undefined>();

  constructor(private readonly context: Context) {
    this.counts = new PartitionCounts(context);
  }

  /** A line whose key is not a structure's is left as it is, for its parser to refuse. */
  async place(line: Line): Promise<Line> {
    const { keyspace } = this.context;
    const { root } = keyspace;
    const parsed = typeof line.key === 'string' && parseStructureKey(keyspace, root + line.key);
    if (!parsed) return line;
    const name = partitionCountField(parsed, parsed.tenant !== undefined);
    if (!this.byStructure.has(name))
      this.byStructure.set(name, await this.counts.storedFor(parsed));
    const partitions = this.byStructure.get(name);
    if (partitions === undefined) return line;
    return { ...line, key: placeKey(keyspace, parsed, partitions).slice(root.length) };
  }
}
