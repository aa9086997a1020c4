import type { EventEmitter } from 'node:events';
import type { ServerResponse } from 'node:http';
import { Catch, Logger, type ArgumentsHost } from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import { throwError, type Observable } from 'rxjs';
import { InsertManyError, KeywrightError, LimitError, ScopeError } from '../common/errors';
import { AfterHookError } from '../orm/hooks/after-hook-error';
import { toHttpException } from './http-exception';

/** What the responses of Express and Fastify have in common. */
interface HttpReply {
  raw?: ServerResponse;
  status(code: number): { send(body: unknown): unknown };
}

const logger = new Logger('KeywrightExceptionFilter');

/** Logs what the response does not explain. Only stacks: an error's properties hold values and keys. */
function log(error: unknown): void {
  if (error instanceof InsertManyError) {
    const reasons = error.outcomes.flatMap((outcome) =>
      outcome.status === 'rejected' ? [outcome.reason as unknown] : [],
    );
    new Map(reasons.map((reason) => [String(reason), reason])).forEach(log);
  } else if (error instanceof LimitError || error instanceof ScopeError) {
    logger.warn(String(error));
  } else if (toHttpException(error).getStatus() >= 500) {
    logger.error(String(error), (error as Error | undefined)?.stack);
    if (error instanceof AfterHookError) log(error.cause);
  }
}

/** Answers Keywright's errors with 400, 403, 404, 409, 503 or 500. It leaves other errors to Nest. */
@Catch(KeywrightError)
export class KeywrightExceptionFilter extends BaseExceptionFilter<KeywrightError> {
  override catch(error: KeywrightError, host: ArgumentsHost): Observable<never> | undefined {
    log(error);
    const exception = toHttpException(error);
    if (host.getType() === 'rpc') return throwError(() => exception.getResponse());
    if (host.getType() === 'ws') {
      host.switchToWs().getClient<EventEmitter>().emit('exception', exception.getResponse());
      return;
    }
    if (host.getType() !== 'http') throw exception;
    if (this.applicationRef ?? this.httpAdapterHost) return void super.catch(exception, host);

    // A filter that was made with `new` has no adapter.
    const reply = host.switchToHttp().getResponse<HttpReply & ServerResponse>();
    const raw = reply.raw ?? reply;
    if (!raw.headersSent) reply.status(exception.getStatus()).send(exception.getResponse());
    else if (!raw.writableEnded) raw.destroy();
  }
}
