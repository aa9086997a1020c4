import {
  Body,
  Controller,
  Delete,
  Get,
  HttpCode,
  Post,
  UnauthorizedException,
  UseGuards,
} from '@nestjs/common';
import { Credentials } from './credentials.dto';
import { Session } from './session.entity';
import { CurrentSession, SessionGuard } from './session.guard';
import { SessionsService } from './sessions.service';
import { UserRepository } from './user.repository';

@Controller()
export class UsersController {
  constructor(
    private readonly users: UserRepository,
    private readonly sessions: SessionsService,
  ) {}

  @Post('users')
  register(@Body() credentials: Credentials) {
    return this.users.register(credentials);
  }

  @Get('users/me')
  @UseGuards(SessionGuard)
  me(@CurrentSession() session: Session) {
    return this.users.findByIdOrFail(session.userId);
  }

  @Post('sessions')
  async signIn(@Body() credentials: Credentials) {
    const userId = await this.users.authenticate(credentials);
    if (userId === null) throw new UnauthorizedException();
    return { token: await this.sessions.start(userId) };
  }

  @Delete('sessions/current')
  @HttpCode(204)
  @UseGuards(SessionGuard)
  signOut(@CurrentSession() session: Session) {
    return this.sessions.end(session);
  }
}
