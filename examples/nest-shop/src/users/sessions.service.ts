import { createHash, randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Repository } from 'keywright';
import { InjectRepository } from 'keywright/nestjs';
import { Session, SESSION_SECONDS } from './session.entity';

const idOf = (token: string) => createHash('sha256').update(token).digest('hex');

@Injectable()
export class SessionsService {
  constructor(@InjectRepository(Session) private readonly sessions: Repository<Session>) {}

  async start(userId: number): Promise<string> {
    const token = randomBytes(32).toString('base64url');
    await this.sessions.insert({ id: idOf(token), userId });
    return token;
  }

  /** Each use moves the deadline on. */
  resume(token: string): Promise<Session | null> {
    return this.sessions.findById(idOf(token), { touch: SESSION_SECONDS });
  }

  async end(session: Session): Promise<void> {
    await this.sessions.delete(session.id);
  }
}
