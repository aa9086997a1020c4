import { runOperation } from '../../common/tracing';
import { hidingValues } from '../../schema/hidden-errors';
import { assertInScope, runInScope } from '../session/call-scope';
import type { Session } from '../session/session';

/** Runs a repository's method in a session, if its scope allows that. */
export function operate<R>(
  { runtime, inFlight, scope }: Pick<Session, 'runtime' | 'inFlight' | 'scope'>,
  operation: string,
  id: unknown,
  call: () => Promise<R>,
): Promise<R> {
  const { layout } = runtime.table;
  const body = layout.hasHidden ? () => hidingValues(layout.schema, call) : call;
  if (!runtime.scoped && scope.kind === 'none') {
    return runOperation(runtime, inFlight, operation, id, body);
  }
  return runOperation(runtime, inFlight, operation, id, () => {
    if (runtime.scoped) assertInScope(scope, runtime.table.layout, operation);
    return runInScope(runtime.currentTenant, scope, body);
  });
}
