import type { IncomingMessage } from 'node:http';
import {
  createParamDecorator,
  Injectable,
  UnauthorizedException,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import type { Session } from './session.entity';
import { SessionsService } from './sessions.service';

const requestOf = (context: ExecutionContext) =>
  context.switchToHttp().getRequest<IncomingMessage & { session?: Session }>();

/** Admits requests that carry `Authorization: Bearer <token>` of a live session. */
@Injectable()
export class SessionGuard implements CanActivate {
  constructor(private readonly sessions: SessionsService) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = requestOf(context);
    const token = request.headers.authorization?.match(/^Bearer (.+)$/i)?.[1];
    const session = token && (await this.sessions.resume(token));
    if (!session) throw new UnauthorizedException();
    request.session = session;
    return true;
  }
}

export const CurrentSession = createParamDecorator(
  (_data: unknown, context: ExecutionContext) => requestOf(context).session,
);
