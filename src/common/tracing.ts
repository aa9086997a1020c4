/** What Keywright publishes through node:diagnostics_channel. */
import { channel, tracingChannel } from 'node:diagnostics_channel';
import { KeywrightError } from './errors';
import type { CallRunner } from './in-flight';

/** The name of the tracing channel that spans each operation. */
export const OPERATION_CHANNEL = 'keywright:operation';
/** The name of the channel that tells of each write which lost a race and starts again. */
export const RETRY_CHANNEL = 'keywright:retry';
/** The name of the channel that tells when a store finds that its server lost data or changed. */
export const RESET_CHANNEL = 'keywright:reset';

/** What the subscribers of one operation share. */
export interface OperationMessage {
  /** The name of a repository's or structure's method, or `commit` for the end of a transaction. */
  readonly operation: string;
  /** An entity's name, or a structure's kind and name. Unset for `commit`. */
  readonly entity?: string;
  /** The id that the call was given. Only with the store's `traceIds`. */
  readonly id?: unknown;
  /** A stand-in with the error's name and, for Keywright's own errors, its message. */
  readonly error?: Error;
}

export interface RetryMessage {
  /** Unset for a transaction. */
  readonly entity?: string;
  /** What had changed: a record that was read, or the stored schema. */
  readonly reason: 'record' | 'schema';
}

export interface ResetMessage {
  /** An entity's name, or a structure's kind and name. */
  readonly entity: string;
  /**
   * What was noticed, and is being restored: a stored schema that was lost or went back, a partition
   * on a new or restarted primary, a counter that went back, or events that a reader had seen.
   */
  readonly reason: 'schema' | 'server' | 'counter' | 'events';
}

const operations = tracingChannel<unknown, OperationMessage>(OPERATION_CHANNEL);
const retries = channel(RETRY_CHANNEL);
const resets = channel(RESET_CHANNEL);
const { start, end, asyncStart, asyncEnd, error: failure } = operations;

/** Whether anyone listens to operations. Early Node 20 cannot tell for the channel as a whole. */
export function isTraced(): boolean {
  return (
    start.hasSubscribers ||
    end.hasSubscribers ||
    asyncStart.hasSubscribers ||
    asyncEnd.hasSubscribers ||
    failure.hasSubscribers
  );
}

/** An error without its values: ours hold them in properties, and a user's may in the message. */
function redacted(error: unknown): Error {
  const copy = new Error(error instanceof KeywrightError ? error.message : '');
  copy.name = (error as Partial<Error> | null | undefined)?.name ?? 'Error';
  return copy;
}

/** Runs an operation in a span. The channel would publish its result and error, so it sees neither. */
export async function trace<R>(message: OperationMessage, operation: () => Promise<R>): Promise<R> {
  let outcome!: Promise<R>;
  const shielded = () =>
    (outcome = operation()).then(
      () => undefined,
      (error: unknown) => Promise.reject(redacted(error)),
    );
  await Promise.allSettled([operations.tracePromise(shielded, message)]);
  return outcome;
}

/** An entity or a structure, as its operations are traced. */
export interface Traced {
  /** The `entity` of its messages. */
  readonly label: string;
  /** Whether its messages may show ids. */
  readonly traceIds: boolean;
}

/** Runs a user's call so that closing waits for it, and in a span if anyone listens. */
export function runOperation<R>(
  { label, traceIds }: Traced,
  inFlight: CallRunner,
  operation: string,
  id: unknown,
  body: () => Promise<R>,
): Promise<R> {
  if (!isTraced()) return inFlight.run(body);
  const shown = traceIds && id !== undefined && { id };
  return trace({ operation, entity: label, ...shown }, () => inFlight.run(body));
}

export function reportRetry(reason: RetryMessage['reason'], entity?: string): void {
  if (retries.hasSubscribers) retries.publish({ entity, reason } satisfies RetryMessage);
}

export function reportReset(reason: ResetMessage['reason'], entity: string): void {
  if (resets.hasSubscribers) resets.publish({ entity, reason } satisfies ResetMessage);
}
