import { EntityKeys } from '../../engine/keys/entity-keys';
import { Keyspace } from '../../engine/keys/keyspace';
import { maskEntityTenant, maskStructureTenant } from '../../engine/keys/mask-tenant';
import {
  isSharedMetaKey,
  parseEntityKey,
  possibleBases,
  prefixOfSchemaKey,
  SCHEMA_KEY_PATTERN,
} from '../../engine/keys/parse';
import type { CatalogEntry } from '../../records/catalog/catalog';
import { parseJson } from '../../schema/codec/json-values';
import { partitionKeyOf } from '../../schema/partition-key';
import type { KeyInspector } from './key-inspector';

/** Keywright's bookkeeping, which never expires; a record that should expire; or any other key. */
export type Role = 'bookkeeping' | 'expiring record' | 'data';

const MAX_BASES = 100_000;

const asBytes = (text: string) => Buffer.from(text).toString('latin1');

/** What the audit needs of a stored schema. */
interface EntityRoles {
  readonly recordRole: Role;
  readonly indexNames: ReadonlySet<string>;
  /** The indexes whose claims start with a tenant. Undefined for a shared entity. */
  readonly scopedIndexes: ReadonlySet<string> | undefined;
}

/** Recognises the keys of Keywright's entities, under every prefix, from their stored schemas. */
export class MappedKeys {
  /** The entities, by the key base of each of their partitions. */
  private readonly bases = new Map<string, EntityRoles>();
  private readonly eventStreams = new Set<string>();

  get found(): boolean {
    return this.bases.size > 0;
  }

  async discover(inspector: KeyInspector): Promise<void> {
    for await (const keys of inspector.scan(SCHEMA_KEY_PATTERN, 1000)) {
      const texts = await inspector.ask<string | null>(
        'get',
        keys.map((key) => [key]),
      );
      keys.forEach((key, at) => this.addEntity(key.toString(), parseJson(texts[at] ?? '')));
    }
  }

  isEventStream(name: string): boolean {
    return this.eventStreams.has(name);
  }

  roleOf(name: string): Role {
    for (const base of possibleBases(name)) {
      const entity = this.bases.get(base);
      if (!entity) continue;
      const { kind, index } = parseEntityKey(base, name);
      if (kind === 'record') return entity.recordRole;
      const isBookkeeping =
        kind === 'claim' ? entity.indexNames.has(index!) : kind !== 'bucket' && kind !== 'unknown';
      if (isBookkeeping) return 'bookkeeping';
    }
    return isSharedMetaKey(name) ? 'bookkeeping' : 'data';
  }

  /** A key's name, with a placeholder for its tenant if it has one. */
  withoutTenant(name: string): string {
    for (const base of possibleBases(name)) {
      const scopedIndexes = this.bases.get(base)?.scopedIndexes;
      if (!scopedIndexes) continue;
      const parsed = parseEntityKey(base, name);
      const { kind, index } = parsed;
      if (kind === 'record' || kind === 'note' || (kind === 'claim' && scopedIndexes.has(index!))) {
        return maskEntityTenant(name, parsed);
      }
    }
    return maskStructureTenant(name);
  }

  private addEntity(key: string, entry: unknown): void {
    const prefix = prefixOfSchemaKey(key);
    if (prefix === undefined) return;
    try {
      const { schema } = entry as CatalogEntry;
      const keyspace = new Keyspace(prefix);
      const roles: EntityRoles = {
        recordRole: schema.ttl === undefined ? 'data' : 'expiring record',
        indexNames: new Set(schema.indexes.map(({ name }) => asBytes(name))),
        scopedIndexes:
          partitionKeyOf(schema) &&
          new Set(schema.indexes.flatMap(({ name, global }) => (global ? [] : asBytes(name)))),
      };
      for (let at = 0; at < schema.partitions && this.bases.size < MAX_BASES; at++) {
        const { base, events } = new EntityKeys(keyspace, schema, at);
        this.bases.set(asBytes(base), roles);
        this.eventStreams.add(asBytes(events));
      }
    } catch {
      // The key is another program's, and only its name looks like that of a stored schema.
    }
  }
}
