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

  /** Gives the user's id. Only this read selects the hidden fields, and they stay here. */
  async authenticate({ email, password }: Credentials): Promise<number | null> {
    const user = await this.findOne({
      where: { email: { eq: email } },
      select: ['id', 'salt', 'passwordHash'],
    });
    const hash = await derive(password, user?.salt ?? randomBytes(16), 32);
    return user && timingSafeEqual(hash, user.passwordHash!) ? user.id : null;
  }
}
