import { CreatedAt, Entity, Field, Index, PrimaryKey } from 'keywright';

export class OrderLine {
  @Field() productId!: number;
  @Field({ type: 'int' }) quantity!: number;
  /** The price of one, when the order was placed. */
  @Field({ type: 'int' }) cents!: number;
}

/** It shares a hashtag with products, so that one transaction can hold both on a Cluster too. */
@Entity('order', { group: 'sales' })
@Index(['userId', 'placed'])
export class Order {
  @PrimaryKey({ generate: 'uuid' }) id!: string;
  @Field() userId!: number;
  @Field({ type: [() => OrderLine] }) lines!: OrderLine[];
  @Field({ type: 'int' }) totalCents!: number;
  @CreatedAt placed!: Date;
}
