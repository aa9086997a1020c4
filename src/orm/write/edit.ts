/** `update` with a function. */
import { ValidationError } from '../../common/errors';
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import { sameRow, substitute } from '../../schema/mapping/merge';
import { changedBetween } from '../../schema/mapping/transients';
import type { Lifecycle } from '../hooks/lifecycle';
import { takeBaseline } from '../repository/baseline';
import type { Decision, EditMutation } from './mutation';

/** Runs the user's function on an instance of `base`, and gives what it has made of that. */
export function applyEdit(
  { change, ttl }: EditMutation,
  layout: Layout,
  base: Row,
  lifecycle: Lifecycle | undefined,
): Decision | Promise<Decision> {
  const { mapper, schema } = layout;
  const afterLoad = !!lifecycle?.hooks.AfterLoad;
  const entity = mapper.hydrate(base);
  const run = () => {
    const { shown, transients } = takeBaseline(layout, entity, base, undefined, afterLoad) ?? {};
    if (afterLoad) mapper.relationProperties?.remember(entity);
    const finish = (result: unknown): Decision => {
      const captured = mapper.capture(entity, base);
      const row = shown ? substitute(schema.fields, captured, shown, base) : captured;
      const transientsChanged = changedBetween(transients, mapper.transients(entity)).length > 0;
      const edit = { transientsChanged, view: shown && { stored: base, shown } };
      if (!sameRow(schema.fields, base, row)) return { row, ttl, source: entity, edit };
      if (!transientsChanged && isReplacement(result, entity)) throw returnedCopy(schema.name);
      return { row: base, ttl, source: entity, edit };
    };
    const result = change(entity as never);
    const pending = typeof (result as PromiseLike<unknown> | undefined)?.then === 'function';
    return pending ? Promise.resolve(result).then(finish) : finish(result);
  };
  return afterLoad ? lifecycle.afterLoad([entity]).then(run) : run();
}

/** Whether a function gave back an object literal, as if that were how to change the entity. */
function isReplacement(result: unknown, entity: object): boolean {
  if (typeof result !== 'object' || result === null || result === entity) return false;
  const ownValue = Object.values(entity).includes(result);
  return !ownValue && Object.keys(result).some((key) => Object.hasOwn(entity, key));
}

function returnedCopy(entity: string): Error {
  return new ValidationError(
    `An update function on ${entity} returned new data and left its argument as it was; change the entity in place, or pass a patch.`,
    { entity },
  );
}
