import { STATUS_CODES } from 'node:http';
import { HttpException } from '@nestjs/common';
import {
  BoundError,
  ConflictError,
  ConnectionError,
  DuplicateKeyError,
  InsertManyError,
  LimitError,
  NotFoundError,
  ScopeError,
  UniqueViolationError,
  UnknownOutcomeError,
  ValidationError,
} from '../common/errors';
import { AfterHookError } from '../orm/hooks/after-hook-error';

/** What a client is told. It holds no field's value, no id and no Redis key. */
export interface ErrorBody {
  statusCode: number;
  /** The status in words, as in Nest's own errors. */
  error?: string;
  message: string;
  /** The error's class name. It is left out for an internal error. */
  code?: string;
  /** The field that was refused, or that someone else changed. */
  field?: string;
  /** Set if the value was well-formed, but outside the field's `min` or `max`. */
  side?: 'min' | 'max';
  /** That bound. A bigint or a date is text. */
  bound?: number | string;
  /** The unique index whose value is taken. */
  index?: string;
  /** The rows of an `insertMany` that failed, by position. All others are stored. */
  failures?: (ErrorBody & { row: number })[];
}

function describeRows({ outcomes, name }: InsertManyError): ErrorBody {
  const failures = outcomes.flatMap((outcome, row) =>
    outcome.status === 'rejected' ? { row, ...describe(outcome.reason) } : [],
  );
  return {
    statusCode: failures.reduce((highest, { statusCode }) => Math.max(highest, statusCode), 400),
    message: `${failures.length} of ${outcomes.length} rows failed and the rest are stored.`,
    code: name,
    failures,
  };
}

function boundToJson(bound: BoundError['bound']): number | string {
  if (typeof bound === 'object') return bound.toISOString();
  return typeof bound === 'bigint' ? String(bound) : bound;
}

/** Most of the errors' own messages advise the programmer, so clients get neutral ones. */
function describe(error: unknown): ErrorBody {
  const body = (statusCode: number, message: string, details?: Partial<ErrorBody>) => ({
    statusCode,
    message,
    code: (error as Error).name,
    ...details,
  });
  if (error instanceof ScopeError) return body(403, 'The request has no access to this data.');
  if (error instanceof BoundError) {
    const { message, field, side, bound } = error;
    return body(400, message, { field, side, bound: boundToJson(bound) });
  }
  if (error instanceof ValidationError) return body(400, error.message, { field: error.field });
  if (error instanceof LimitError) return body(400, 'The request is over a size limit.');
  if (error instanceof NotFoundError) return body(404, error.message);
  if (error instanceof DuplicateKeyError) {
    return body(409, `A record of ${error.entity} has this id already.`);
  }
  if (error instanceof UniqueViolationError)
    return body(409, error.message, { index: error.index });
  if (error instanceof ConflictError) {
    return body(409, 'The request conflicts with the data as it is now.', {
      field: error.field,
    });
  }
  if (error instanceof ConnectionError) return body(503, 'The database is unavailable.');
  if (error instanceof UnknownOutcomeError) {
    return body(503, 'The change may have been applied; check before you send it again.');
  }
  if (error instanceof AfterHookError) {
    return body(500, 'The change is stored, but a step after it failed.');
  }
  if (error instanceof InsertManyError) return describeRows(error);
  // A hook may have refused one row of an insertMany in Nest's own way.
  if (error instanceof HttpException) return body(error.getStatus(), error.message);
  return { statusCode: 500, message: 'Internal server error' };
}

/** The response for an error, which stays its `cause`. A bug or damaged data is a 500. */
export function toHttpException(error: unknown): HttpException {
  const body = describe(error);
  const { statusCode } = body;
  return new HttpException({ ...body, error: STATUS_CODES[statusCode] }, statusCode, {
    cause: error,
  });
}
