/** The entities of a shop that has many tenants. */
import { Entity, Field, Index, ManyToOne, OneToMany, PartitionKey, PrimaryKey } from 'keywright';

/** Names that differ by case, start with each other, or hold what keys and patterns give a meaning. */
export const TENANTS = [
  'acme',
  'ACME',
  'acme:1',
  'acme%3A1',
  'ac',
  'acme\x01',
  'acme\x02',
  '{acme}',
  '}:',
  'a*',
  '[a]',
  '1',
  '李😀',
];

export function defineShop({ onDelete = 'cascade', ...options }: any = {}) {
  const entity = { group: 'sales', ...options };
  @Entity('customer', entity)
  class Customer {
    @PartitionKey({ tag: 1 }) tenantId: string;
    @PrimaryKey({ tag: 2 }) id: string;
    @Index({ unique: true, global: true }) @Field({ tag: 3, optional: true }) email?: string;
    @OneToMany(() => Order, { by: 'customerId' }) orders?: any[];
  }
  @Entity('order', entity)
  class Order {
    @PartitionKey({ tag: 1 }) tenantId: string;
    @PrimaryKey({ tag: 2 }) id: number;
    @Index({ unique: true }) @Field({ tag: 3, optional: true }) number?: string;
    @Index() @Field({ tag: 4 }) total: number = 0;
    @Field({ tag: 5, optional: true }) customerId?: string;
    @ManyToOne(() => Customer, { by: 'customerId', onDelete }) customer?: any;
  }
  return { Customer, Order, entities: [Customer, Order] };
}
