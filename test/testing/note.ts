import { Entity, Field, Index, PrimaryKey } from 'keywright';

@Entity('note', { partitions: 4 })
export class Note {
  @PrimaryKey({ type: Number }) id!: number;
  @Index({ unique: true }) @Field({ type: String }) text!: string;
}
