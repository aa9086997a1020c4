/** Finds an entity's records, claims and notes by their keys, without the help of any index. */
import { unescapeLevel } from '../../engine/keys/escape';
import { plainRead } from '../../engine/read/reader';
import { Claim } from '../../records/claims/claim';
import { WALK_STEP } from '../../records/ids/id-walk';
import type { Layout } from '../../records/layout';
import type { Partition } from '../../records/partition';
import { scanEntity, type EntityKey } from './entity-scan';
import { DAMAGED, orDamaged } from './probe';

/** What one step found. */
export interface Census {
  readonly records: string[];
  readonly notes: string[];
  readonly claims: Claim[];
  /** Keys that have the form of the entity's, or hold such a field, where it would never look. */
  readonly strays: string[];
  /** Buckets of another type: of claims if `index` is set, else of records. */
  readonly mistyped: { key: string; partition: Partition; index?: string }[];
}

class CensusTaker implements Census {
  readonly records: Census['records'] = [];
  readonly notes: Census['notes'] = [];
  readonly claims: Census['claims'] = [];
  readonly strays: Census['strays'] = [];
  readonly mistyped: Census['mistyped'] = [];

  constructor(private readonly layout: Layout) {}

  get longest(): number {
    const { records, notes, claims, strays, mistyped } = this;
    return Math.max(records.length, notes.length, claims.length, strays.length, mistyped.length);
  }

  take(): Census {
    return {
      records: this.records.splice(0, WALK_STEP),
      notes: this.notes.splice(0, WALK_STEP),
      claims: this.claims.splice(0, WALK_STEP),
      strays: this.strays.splice(0, WALK_STEP),
      mistyped: this.mistyped.splice(0, WALK_STEP),
    };
  }

  /** It gives a promise if it has to read the key. */
  add(found: EntityKey): Promise<void> | void {
    const { key, rest } = found;
    const { buckets } = this.layout.schema;
    const level = rest.slice(0, rest.indexOf(':'));
    const tail = rest.slice(level.length + 1);
    if (buckets)
      return level === 'bucket' || level === 'claims' ? this.addBucket(found) : undefined;
    if (level === 'id') return this.addRecord(key, unescaped(tail));
    if (!rest.startsWith('meta:note:')) return this.addClaim(key, level, tail);
    const id = unescaped(tail.slice('note:'.length));
    if (this.isId(id) && this.layout.partitions.of(id).keys.note(id) === key) this.notes.push(id);
    else this.strays.push(key);
  }

  private async addBucket({ key, partition, rest }: EntityKey): Promise<void> {
    const [level, name] = rest.split(':');
    const index = this.unique(name);
    if (level === 'claims' && !index) return;
    const replies = await orDamaged(partition.reader.binary([plainRead({ name: 'HKEYS', key })]));
    if (replies === DAMAGED)
      return void this.mistyped.push({
        key,
        partition,
        ...(level === 'claims' && { index: name }),
      });
    for (const field of (replies[0] as Buffer[]).map(String)) {
      if (level === 'bucket') this.addRecord(key, field);
      else this.addClaim(key, name, field);
    }
  }

  private addRecord(key: string, id: string | undefined): void {
    if (this.isId(id) && this.layout.partitions.of(id).locate(id).key === key)
      this.records.push(id);
    else this.strays.push(key);
  }

  private addClaim(key: string, name: string, value: string): void {
    const index = this.unique(name);
    if (!index) return;
    const claim = new Claim(this.layout, index, value);
    if (claim.location.key === key) this.claims.push(claim);
    else this.strays.push(key);
  }

  private unique(name: string) {
    return this.layout.indexes.find((index) => index.name === name && index.unique);
  }

  private isId(text: string | undefined): text is string {
    if (text === undefined) return false;
    const { kind } = this.layout.idType;
    if (kind === 'string') return true;
    return (
      /^(0|-?[1-9]\d*)$/.test(text) && (kind === 'bigint' || Number.isSafeInteger(Number(text)))
    );
  }
}

function unescaped(level: string): string | undefined {
  try {
    return unescapeLevel(level);
  } catch {
    return undefined;
  }
}

/** Everything whose key goes on with `start`, in bounded steps. Something may come twice. */
export async function* takeCensus(layout: Layout, start = ''): AsyncGenerator<Census> {
  // A bucket holds up to 5,000 entries, so only a few are read at once.
  const width = layout.schema.buckets ? 8 : Infinity;
  const taker = new CensusTaker(layout);
  for await (const keys of scanEntity(layout, start)) {
    while (keys.length > 0) {
      await Promise.all(keys.splice(0, width).flatMap((key) => taker.add(key) ?? []));
      while (taker.longest >= WALK_STEP) yield taker.take();
    }
  }
  if (taker.longest > 0) yield taker.take();
}
