import { commitPlan } from '../../engine/commit-plan';
import { removeAt } from '../../engine/commit/location';
import type { Plan } from '../../engine/commit/plan';
import { ID_INDEX } from '../../indexes/kinds/id';
import type { Layout } from '../layout';
import { expectStored, refuseBlindWrite } from './blind-guards';
import { appendEvents } from './events';

const DELETION = [{ before: [], after: undefined }];

/** Deletes a record with no deadline and no entry but its id's. It may throw `NoRecord` or `MustRead`. */
export function blindDelete(layout: Layout, id: string): Promise<unknown> {
  const { format } = layout;
  const partition = layout.partitions.of(id);
  const location = partition.locate(id);
  const refuse = () => refuseBlindWrite(layout);
  const contribute = (plan: Plan) => {
    expectStored(plan, partition, location);
    for (const predicate of format.isLastingRecord(location)) plan.expect(predicate, refuse);
    plan.ids.push(layout.idValue(id));
    plan.markFreeing().run(removeAt(location));
    partition.tree(ID_INDEX).change(plan, layout.idPart(id), -1);
    appendEvents(plan, layout, id, DELETION, false);
  };
  return commitPlan(layout.context, partition.hashtag, contribute, partition.userCommitOptions);
}
