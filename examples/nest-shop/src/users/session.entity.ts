import { Entity, Field, PartitionKey, PrimaryKey } from 'keywright';

/** A session ends when it has not been used for this long. */
export const SESSION_SECONDS = 30 * 60;

@Entity('session', { ttl: SESSION_SECONDS })
export class Session {
  @PartitionKey shop!: string;
  /** The SHA-256 of the token, so that a copy of the database signs nobody in. */
  @PrimaryKey id!: string;
  @Field() userId!: number;
}
