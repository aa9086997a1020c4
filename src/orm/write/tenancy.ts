/** Keeps what is written inside its tenant. */
import { ScopeError } from '../../common/errors';
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import { originOf } from '../repository/origin';

/** Fills in the partition key of a new record's row, and refuses another tenant's. */
export function withTenant(layout: Layout, row: Row, tenant: string | undefined): Row {
  if (tenant === undefined) return row;
  const at = layout.at.partitionKey;
  const value = layout.tenantValue(tenant);
  if ((row[at] ??= value) === value) return row;
  const [entity, field] = [layout.schema.name, layout.schema.fields[at].property];
  throw new ScopeError(
    `${entity}.${field} names another tenant than the scope; leave it out, or write through that tenant's scope.`,
    { entity, field, value: row[at] },
  );
}

/** Refuses some input if it, or a parent that it holds, is another tenant's. */
export function assertOwn(layout: Layout, tenant: string, data: object): void {
  const entity = layout.schema.name;
  const refuse = (what: string) => {
    const message = `A write to ${entity} was given ${what} of another tenant; load it through this scope.`;
    throw new ScopeError(message, { entity });
  };
  const isForeign = (object: object) => {
    const origin = originOf(object);
    return (origin?.layout.tenantOfRow(origin.base) ?? tenant) !== tenant;
  };
  if (isForeign(data)) refuse('an entity');
  for (const { parent, tenant: shown } of layout.mapper.relationProperties?.scopedParents(data) ??
    []) {
    if (isForeign(parent) || String(shown ?? tenant) !== tenant) refuse('a parent');
  }
}
