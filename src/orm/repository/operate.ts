import { isTraced, trace } from '../../common/tracing';
import type { Session } from '../session';

/** Runs a repository's operation so that closing waits for it, and in a span if anyone listens. */
export function operate<R>(
  { inFlight, table, traceIds }: Session,
  operation: string,
  id: unknown,
  body: () => Promise<R>,
): Promise<R> {
  if (!isTraced()) return inFlight.run(body);
  const shown = traceIds && id !== undefined && { id };
  return trace({ operation, entity: table.declared.name, ...shown }, () => inFlight.run(body));
}
