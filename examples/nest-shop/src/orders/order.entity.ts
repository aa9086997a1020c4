import { CreatedAt, Entity, Field, Index, PartitionKey, PrimaryKey } from 'keywright';

export class OrderLine {
  @Field() productId!: string;
  @Field({ type: 'int' }) quantity!: number;
  /** The price of one, when the order was placed. */
  @Field({ type: 'int' }) cents!: number;
}

/** A shop's orders and products share a hashtag, so one transaction holds both on a Cluster too. */
@Entity('order', { group: 'sales' })
@Index(['userId', 'placed'])
export class Order {
  @PartitionKey shop!: string;
  @PrimaryKey({ generate: 'uuid' }) id!: string;
  @Field() userId!: number;
  @Field({ type: [() => OrderLine] }) lines!: OrderLine[];
  @Field({ type: 'int' }) totalCents!: number;
  @CreatedAt placed!: Date;
}
