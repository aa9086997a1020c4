import { CreatedAt, Entity, Field, Index, PartitionKey, PrimaryKey } from 'keywright';

@Entity('user')
export class User {
  @PartitionKey shop!: string;
  @PrimaryKey({ generate: 'sequence' }) id!: number;
  /** Unique within the shop. */
  @Index({ unique: true, caseInsensitive: true }) email!: string;
  @Field({ type: Buffer, hidden: true }) salt?: Buffer;
  @Field({ type: Buffer, hidden: true }) passwordHash?: Buffer;
  @CreatedAt created!: Date;
}
