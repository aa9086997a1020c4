import { randomBytes, scrypt, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import { Injectable } from '@nestjs/common';
import { Repository } from 'keywright';
import { InjectRepository } from 'keywright/nestjs';
import { Credentials } from './credentials.dto';
import { User } from './user.entity';

const derive = promisify<string, Buffer, number, Buffer>(scrypt);

@Injectable()
export class UserRepository extends Repository<User> {
  constructor(@InjectRepository(User) base: Repository<User>) {
    super(base);
  }

  /** An address that is taken is a `UniqueViolationError`, which the filter answers with 409. */
  async register({ email, password }: Credentials): Promise<User> {
    const salt = randomBytes(16);
    return this.insert({ email, salt, passwordHash: await derive(password, salt, 32) });
  }

  async findByCredentials({ email, password }: Credentials): Promise<User | null> {
    const user = await this.findOne({ where: { email: { eq: email } } });
    const hash = await derive(password, user?.salt ?? randomBytes(16), 32);
    return user && timingSafeEqual(hash, user.passwordHash) ? user : null;
  }
}
