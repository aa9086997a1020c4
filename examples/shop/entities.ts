import { Entity, Field, Index, PrimaryKey } from 'keywright';

// With `emitDecoratorMetadata`, `type: String` and the like can be left out.

export class Contact {
  @Field({ type: String }) city!: string;
  @Field({ type: String, optional: true }) phone?: string;
}

/** Stored as a hash with readable fields. */
@Entity('user')
export class User {
  @PrimaryKey({ type: 'int' }) id!: number;
  @Field({ type: String }) name!: string;
  @Index('email', { unique: true }) @Field({ type: String }) email!: string;
  @Index() @Field({ type: 'int' }) points: number = 0;
  @Field({ type: () => Contact, optional: true }) contact?: Contact;
}

export class OrderLine {
  @Field({ type: String }) product!: string;
  @Field({ type: 'int' }) quantity!: number;
  @Field({ type: 'int' }) priceCents!: number;
}

/** Stored as protobuf bytes, with the field numbers of proto/shop.proto. */
@Entity('order', {
  storage: 'protobuf',
  proto: { file: 'proto/shop.proto', message: 'shop.Order' },
})
@Index(['userId', 'status'])
export class Order {
  @PrimaryKey({ type: 'int', generate: 'sequence' }) id!: number;
  @Field({ type: 'int' }) userId!: number;
  @Field({ type: String }) status: 'open' | 'paid' = 'open';
  @Field({ type: [() => OrderLine] }) lines: OrderLine[] = [];

  totalCents(): number {
    return this.lines.reduce((sum, line) => sum + line.quantity * line.priceCents, 0);
  }
}
