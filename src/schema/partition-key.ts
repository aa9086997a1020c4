import type { EntitySchema, FieldSchema } from './types';

/** How many partitions the tenants are spread over, unless `partitions` is given. */
export const TENANT_PARTITIONS = 64;

/** The field that holds a record's tenant. A shared entity has none. */
export function partitionKeyOf({
  fields,
}: Partial<Pick<EntitySchema, 'fields'>>): FieldSchema | undefined {
  return fields?.find(({ role }) => role === 'partitionKey');
}
