import { CreatedAt, Entity, Field, Index, oneOf, PartitionKey, PrimaryKey } from 'keywright';
import { Card, DirectDebit } from './payment';

export class OrderLine {
  @Field() productId!: string;
  @Field({ type: 'int' }) quantity!: number;
  /** The price of one, when the order was placed. */
  @Field({ type: 'decimal', scale: 2 }) price!: string;
}

/** A shop's orders and products share a hashtag, so one transaction holds both on a Cluster too. */
@Entity('order', { group: 'sales' })
@Index(['userId', 'placed'])
export class Order {
  @PartitionKey shop!: string;
  @PrimaryKey({ generate: 'uuid' }) id!: string;
  @Field() userId!: number;
  @Field({ type: [() => OrderLine] }) lines!: OrderLine[];
  @Field({ type: 'decimal', scale: 2 }) total!: string;
  @Field({ type: String }) status: 'open' | 'paid' | 'cancelled' = 'open';
  @Field({ type: oneOf({ card: () => Card, debit: () => DirectDebit }), optional: true })
  payment?: Card | DirectDebit;
  @CreatedAt placed!: Date;
}
