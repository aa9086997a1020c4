import { Module } from '@nestjs/common';
import { KeywrightModule } from 'keywright/nestjs';
import { Session } from './session.entity';
import { SessionsService } from './sessions.service';
import { User } from './user.entity';
import { UserRepository } from './user.repository';
import { UsersController } from './users.controller';

@Module({
  imports: [KeywrightModule.forFeature([User, Session])],
  controllers: [UsersController],
  providers: [UserRepository, SessionsService],
  exports: [SessionsService],
})
export class UsersModule {}
