import { runOperation } from '../../common/tracing';
import type { Session } from '../session/session';

/** Runs a repository's method in a session. */
export function operate<R>(
  { runtime, inFlight }: Session,
  operation: string,
  id: unknown,
  body: () => Promise<R>,
): Promise<R> {
  return runOperation(runtime, inFlight, operation, id, body);
}
