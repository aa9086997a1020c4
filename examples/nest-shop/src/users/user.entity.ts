import { Exclude } from 'class-transformer';
import { CreatedAt, Entity, Field, Index, PrimaryKey } from 'keywright';

@Entity('user')
export class User {
  @PrimaryKey({ generate: 'sequence' }) id!: number;
  @Index({ unique: true, caseInsensitive: true }) email!: string;
  @Exclude() @Field({ type: Buffer }) salt!: Buffer;
  @Exclude() @Field({ type: Buffer }) passwordHash!: Buffer;
  @CreatedAt created!: Date;
}
