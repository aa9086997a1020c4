import { CreatedAt, Entity, Field, Index, ManyToOne, OneToMany, PrimaryKey } from 'keywright';
import { PartitionKey } from 'keywright';
import type { Defaulted, Identifier, Related } from 'keywright';

export class Address {
  @Field() city: string;
}

@Entity('author')
export class Author {
  @PrimaryKey({ type: 'int', generate: 'sequence' }) id: Defaulted<Identifier<number>>;
  @Index() tenantId: string;
  @Field() name: string;
  @Field({ type: () => Address }) address: Defaulted<Address> = Object.assign(new Address(), {
    city: 'Oslo',
  });
  @OneToMany(() => Post, { by: 'authorId' }) posts?: Related<Post[]>;
}

@Entity('post', { events: true })
export class Post {
  @PrimaryKey({ type: String, generate: 'uuid' }) id: Defaulted<Identifier<string>>;
  @Index() tenantId: string;
  @Index() authorId: number;
  @Field({ type: 'int' }) views: Defaulted<number> = 0;
  @Field({ type: [String] }) tags: Defaulted<string[]> = [];
  @CreatedAt @Field({ type: Date }) created: Defaulted<Date>;
  @ManyToOne(() => Author, { by: 'authorId' }) author?: Related<Author>;
}

@Entity('invoice', { events: true })
export class Invoice {
  @PartitionKey({ type: String }) tenantId: Defaulted<string>;
  @PrimaryKey({ type: 'int' }) id: Identifier<number>;
  @Index() total: number;
}
