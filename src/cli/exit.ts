import {
  ConnectionError,
  KeywrightError,
  SchemaError,
  UnknownOutcomeError,
} from '../common/errors';

export const Exit = { ok: 0, found: 1, usage: 2, redis: 3, schema: 4, failed: 5 } as const;

export type ExitCode = (typeof Exit)[keyof typeof Exit];

export const EXIT_HELP = `
Exit codes:
  0  done, and nothing is wrong
  1  done, with findings: no such record, problems, rejected records or breaches
  2  a wrong argument, filter or input file
  3  Redis is out of reach, or refuses
  4  the entity is not stored, or its schema stands in the way
  5  any other failure`;

const USAGE_ERRORS = ['ValidationError', 'ScopeError', 'UnindexedQueryError', 'LimitError'];

export function exitCodeOf(error: unknown): ExitCode {
  if (error instanceof ConnectionError || error instanceof UnknownOutcomeError) return Exit.redis;
  if (error instanceof SchemaError) return Exit.schema;
  if (error instanceof KeywrightError && USAGE_ERRORS.includes(error.name)) return Exit.usage;
  return (error as NodeJS.ErrnoException | undefined)?.syscall === 'open'
    ? Exit.usage
    : Exit.failed;
}
