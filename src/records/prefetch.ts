import { tenantLead } from '../engine/keys/entity-keys';
import { IdsIn, Prefetched, type Follow } from '../engine/read/follow';
import type { Stored } from '../schema/codec/types';
import type { FieldSchema } from '../schema/types';
import { decodeAt, type RecordRead } from './formats/record-format';
import type { Layout } from './layout';
import type { Partition } from './partition';

/** Past this many bytes of hashes, copying them through the script takes longer than a round trip. */
const MAX_FOLLOWED_BYTES = 128 * 1024;
/** How many records a read with a high limit, or none, is taken to find. */
const LIKELY_RECORDS = 32;
const NO_FOLLOWS: readonly Follow[] = [];

/** A field that holds the id of a record which the caller will want too. */
export interface ParentLink {
  readonly field: FieldSchema;
  readonly parent: { readonly layout: Layout };
}

/**
 * The records that come with one call's reads of claims and index pages, and their parents. Whatever
 * did not come is loaded in the ordinary way, so a caller gets the same records with it as without.
 */
export class Prefetch {
  private readonly fetched = new Prefetched();
  private readonly read: RecordRead | undefined;
  private readonly parents: readonly Prefetch[] | undefined;

  constructor(
    readonly layout: Layout,
    private readonly tenant?: string,
    /** The top-level fields to read. Undefined for all. */
    private readonly positions?: readonly number[],
    private readonly links?: readonly ParentLink[],
  ) {
    this.read = layout.format.recordRead(positions);
    this.parents = links?.map(({ parent: { layout: its } }) => {
      return new Prefetch(its, its.tenantType && tenant);
    });
  }

  /** What a read of a claim follows, if the claim's owner is in its partition. */
  ofClaim(partition: Partition): readonly Follow[] | undefined {
    return this.follow(partition, IdsIn.text, '');
  }

  /** What a read of up to `count` index members follows. */
  ofMembers(partition: Partition, count: number): readonly Follow[] | undefined {
    const { layout, tenant } = this;
    // The script cannot turn the part of a composite id into a key.
    if (layout.compositeKey || (layout.tenantType && tenant === undefined)) return undefined;
    const bytes = partition.reader.hashSizes.average * Math.min(count, LIKELY_RECORDS);
    if (bytes > MAX_FOLLOWED_BYTES) return undefined;
    const ids = layout.idType.kind === 'string' ? IdsIn.textMembers : IdsIn.integerMembers;
    return this.follow(partition, ids, tenantLead(tenant));
  }

  /** What a read of records follows: their parents in the same hashtag. */
  ofRecords({ hashtag }: Partition): readonly Follow[] {
    const { links, parents, read } = this;
    if (!links || !read) return NO_FOLLOWS;
    return parents!.flatMap((parent, at) => {
      const ids = read.args.indexOf(links[at].field.name) + 1;
      const home = parent.onlyPartition();
      if (ids === 0 || !parent.read || home?.hashtag !== hashtag) return [];
      const [prefix, lead] = [home.keys.records, tenantLead(parent.tenant)];
      const { read: command, fetched: into } = parent;
      return { ids, prefix, lead, command, next: NO_FOLLOWS, watched: home.watched, into };
    });
  }

  /** The parents that came for a link. */
  parentsOf(link: ParentLink): Prefetch | undefined {
    const parent = this.parents?.[this.links!.indexOf(link)];
    return parent?.fetched.empty ? undefined : parent;
  }

  /** One record or null for each id. */
  load(ids: readonly string[]): (Stored | null)[] | Promise<(Stored | null)[]> {
    const { layout, fetched, read } = this;
    if (fetched.empty) return this.loadFromRedis(ids);
    const absent: string[] = [];
    const records = ids.map((id, at) => {
      const partition = layout.partitions.of(id);
      const { keys } = partition;
      const reply = fetched.get(keys.records, keys.idLevels(id));
      if (reply === undefined) return void absent.push(id);
      if (at === 0 && !read!.binary) partition.reader.hashSizes.observeHash(reply as string[]);
      return decodeAt(partition.locate(id), read!.decode, reply);
    });
    if (absent.length === 0) return records as (Stored | null)[];
    return this.loadFromRedis(absent).then((rest) => {
      let next = 0;
      return records.map((stored) => (stored === undefined ? rest[next++] : stored));
    });
  }

  private loadFromRedis(ids: readonly string[]): Promise<(Stored | null)[]> {
    const follow = this.links && ((partition: Partition) => this.ofRecords(partition));
    return this.layout.records.load(ids, this.positions, follow);
  }

  private follow(partition: Partition, ids: number, lead: string): Follow[] | undefined {
    const prefix = partition.keys.records;
    const { read: command, fetched: into } = this;
    return command && [{ ids, prefix, lead, command, next: this.ofRecords(partition), into }];
  }

  /** The partition that has all its records, if one does. */
  private onlyPartition(): Partition | undefined {
    const { partitions, tenantType } = this.layout;
    if (this.tenant !== undefined) return partitions.ofTenant(this.tenant);
    return !tenantType && partitions.all.length === 1 ? partitions.all[0] : undefined;
  }
}
