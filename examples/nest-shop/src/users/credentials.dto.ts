import { IsEmail, Length } from 'class-validator';

export class Credentials {
  @IsEmail() email!: string;
  @Length(8, 200) password!: string;
}
