import { UnindexedQueryError } from '../common/errors';
import { isIndexed, isPoint, sameField } from './access-paths';
import type { Branch } from './filter';
import type { Order } from './order';
import type { QuerySchema } from './query-schema';

/** The error for a branch that no index serves, naming the `@Index` to add. */
export function unindexedError(
  schema: QuerySchema,
  branch: Branch,
  order: Order | undefined,
): Error {
  const { entity, building } = schema;
  const unbuilt = building.find((index) => isIndexed(schema, branch, order, [index]));
  if (unbuilt) {
    return new UnindexedQueryError(
      `The index ${unbuilt.name} of ${entity} is not built yet; run store.migrate(), or pass scan: true.`,
    );
  }
  const usable = branch.filter(
    ({ negated, column }) => !negated && !['object', 'json'].includes(column.path.type.kind),
  );
  const listed = usable.filter(({ ranges }) => ranges.every(isPoint));
  const ranged = usable.find((condition) => !listed.includes(condition));
  const wanted = [
    ...listed.map(({ column }) => column),
    ...(ranged ? [ranged.column] : (order ?? [])),
  ];
  const firstArray = wanted.find(({ path }) => path.many);
  const fields = wanted
    .filter(
      (column) => !sameField(column, schema.id) && (!column.path.many || column === firstArray),
    )
    .map(({ path }) => `'${path.property}'`);
  const named = (branch.length > 0 ? branch.map(({ column }) => column) : order!.slice(0, -1))
    .map(({ path }) => `${entity}.${path.property}`)
    .join(', ');
  const add = `add @Index([${[...new Set(fields)].join(', ')}]) to the class, or `;
  return new UnindexedQueryError(
    `No index can narrow a query by ${named}; ${usable.length > 0 || branch.length === 0 ? add : ''}pass scan: true to read every record.`,
  );
}
