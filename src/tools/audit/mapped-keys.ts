import { EntityKeys } from '../../engine/keys/entity-keys';
import { Keyspace } from '../../engine/keys/keyspace';
import type { CatalogEntry } from '../../records/catalog/catalog';
import { parseJson } from '../../schema/codec/scalar-text';
import type { Probe } from './probe';

/** Keywright's bookkeeping, which never expires; a record that should expire; or any other key. */
export type Role = 'bookkeeping' | 'expiring record' | 'data';

const SCHEMA_KEY = /^(?:(.+):)?\{[^{}]+\}:meta:schema$/s;
const SHARED_BOOKKEEPING =
  /\{_\}:meta:|\}:meta:(?:receipts:|imported:|(?:schema|sequence)$)|\}:(?:@[^:]+:)?meta:(?:fence|last)$/;
const MAX_BASES = 100_000;

const asBytes = (text: string) => Buffer.from(text).toString('latin1');

/** Knows the keys of Keywright's entities, under every prefix, from their stored schemas. */
export class MappedKeys {
  /** For what an entity's keys start with: the role that each next level gives. */
  private readonly bases = new Map<string, ReadonlyMap<string, Role>>();

  get found(): boolean {
    return this.bases.size > 0;
  }

  async discover(probe: Probe): Promise<void> {
    for await (const keys of probe.scan('*}:meta:schema', 1000)) {
      const texts = await probe.ask<string | null>(
        'get',
        keys.map((key) => [key]),
      );
      keys.forEach((key, at) => this.learn(key.toString(), parseJson(texts[at] ?? '')));
    }
  }

  roleOf(name: string): Role {
    const tagEnd = name.indexOf('}:') + 2;
    if (tagEnd < 2) return 'data';
    // In a group, the entity's name is one more level of the base.
    const role = this.roleAt(name, tagEnd) ?? this.roleAt(name, name.indexOf(':', tagEnd) + 1);
    return role ?? (SHARED_BOOKKEEPING.test(name) ? 'bookkeeping' : 'data');
  }

  private roleAt(name: string, start: number): Role | undefined {
    return this.bases.get(name.slice(0, start))?.get(name.slice(start, name.indexOf(':', start)));
  }

  private learn(key: string, entry: unknown): void {
    try {
      const { schema } = entry as CatalogEntry;
      const keyspace = new Keyspace(SCHEMA_KEY.exec(key)![1]);
      const own = ['idx', 'meta', 'claims', ...schema.indexes.map(({ name }) => asBytes(name))];
      const roles = new Map<string, Role>(own.map((level) => [level, 'bookkeeping']));
      roles.set('id', schema.ttl === undefined ? 'data' : 'expiring record');
      for (let at = 0; at < schema.partitions && this.bases.size < MAX_BASES; at++) {
        this.bases.set(asBytes(new EntityKeys(keyspace, schema, at).base), roles);
      }
    } catch {
      // Another program's key merely has the same ending.
    }
  }
}
