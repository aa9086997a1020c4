import { Exclude } from 'class-transformer';
import { CreatedAt, Entity, Field, Index, PartitionKey, PrimaryKey } from 'keywright';

@Entity('user')
export class User {
  @PartitionKey shop!: string;
  @PrimaryKey({ generate: 'sequence' }) id!: number;
  /** Unique within the shop. */
  @Index({ unique: true, caseInsensitive: true }) email!: string;
  @Exclude() @Field({ type: Buffer }) salt!: Buffer;
  @Exclude() @Field({ type: Buffer }) passwordHash!: Buffer;
  @CreatedAt created!: Date;
}
