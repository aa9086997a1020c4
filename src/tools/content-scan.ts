/** Finds an entity's records, claims and notes by their keys, without the help of any index. */
import type { ScanTarget } from '../engine/keys/parse';
import { plainRead } from '../engine/read/reader';
import type { IndexKind } from '../indexes/kinds/index-kind';
import { Claim } from '../records/claims/claim';
import { WALK_STEP } from '../records/ids/id-walk';
import type { Layout } from '../records/layout';
import type { Partition } from '../records/partition';
import { scanEntity, type ScannedKey } from './key-scan';
import { DAMAGED, orDamaged } from './tolerant-reads';

/** What one step of the scan found. */
export interface ContentBatch {
  readonly records: string[];
  readonly notes: string[];
  readonly claims: Claim[];
  /**
   * Keys of the entity's form that hold a record, claim or note where no read would look for it.
   */
  readonly strays: string[];
  /** Shared hashes that have another Redis type: of claims if `index` is set, else of records. */
  readonly mistyped: { key: string; partition: Partition; index?: string }[];
}

/** Sorts scanned keys by what they hold, and hands that out in batches. */
class ContentCollector implements ContentBatch {
  readonly records: ContentBatch['records'] = [];
  readonly notes: ContentBatch['notes'] = [];
  readonly claims: ContentBatch['claims'] = [];
  readonly strays: ContentBatch['strays'] = [];
  readonly mistyped: ContentBatch['mistyped'] = [];

  constructor(private readonly layout: Layout) {}

  get longest(): number {
    const { records, notes, claims, strays, mistyped } = this;
    return Math.max(records.length, notes.length, claims.length, strays.length, mistyped.length);
  }

  take(): ContentBatch {
    return {
      records: this.records.splice(0, WALK_STEP),
      notes: this.notes.splice(0, WALK_STEP),
      claims: this.claims.splice(0, WALK_STEP),
      strays: this.strays.splice(0, WALK_STEP),
      mistyped: this.mistyped.splice(0, WALK_STEP),
    };
  }

  /** Returns a promise only if it has to read the key. */
  add(found: ScannedKey): Promise<void> | void {
    const { key, kind, id, value } = found;
    const { format } = this.layout;
    if (kind === format.recordKeyKind) {
      return format.sharesKeys ? this.addFields(found) : this.addRecord(key, id);
    }
    if (kind === format.claimKeyKind) {
      const index = this.layout.indexNamed(found.index!);
      if (!index?.unique) return;
      return format.sharesKeys ? this.addFields(found, index) : this.addClaim(key, index, value!);
    }
    if (kind === 'note' && format.supportsTtl) this.addNote(key, id);
  }

  /** Adds the fields of a shared hash: claims of `index` if that is given, else records. */
  private async addFields({ key, partition }: ScannedKey, index?: IndexKind): Promise<void> {
    const replies = await orDamaged(partition.reader.binary([plainRead({ name: 'HKEYS', key })]));
    if (replies === DAMAGED) {
      this.mistyped.push({ key, partition, ...(index && { index: index.name }) });
      return;
    }
    for (const field of (replies[0] as Buffer[]).map(String)) {
      if (index) this.addClaim(key, index, field);
      else this.addRecord(key, field);
    }
  }

  private addNote(key: string, id: string | undefined): void {
    if (this.isId(id) && this.layout.partitions.of(id).keys.note(id) === key) this.notes.push(id);
    else this.strays.push(key);
  }

  private addRecord(key: string, id: string | undefined): void {
    if (this.isId(id) && this.layout.partitions.of(id).locate(id).key === key)
      this.records.push(id);
    else this.strays.push(key);
  }

  private addClaim(key: string, index: IndexKind, value: string): void {
    const claim = new Claim(this.layout, index, value);
    if (claim.location.key === key) this.claims.push(claim);
    else this.strays.push(key);
  }

  private isId(text: string | undefined): text is string {
    return text !== undefined && this.layout.isId(text);
  }
}

/** What an entity's keys hold, or those of one kind, in bounded batches. An item may come twice. */
export async function* scanContents(
  layout: Layout,
  target?: ScanTarget,
): AsyncGenerator<ContentBatch> {
  // A shared hash holds up to 5,000 fields, so only a few are read at once.
  const width = layout.format.sharesKeys ? 8 : Infinity;
  const collector = new ContentCollector(layout);
  for await (const keys of scanEntity(layout, target)) {
    while (keys.length > 0) {
      await Promise.all(keys.splice(0, width).flatMap((key) => collector.add(key) ?? []));
      while (collector.longest >= WALK_STEP) yield collector.take();
    }
  }
  if (collector.longest > 0) yield collector.take();
}
