/**
 * The entities of many shops. Every tenant uses the same ids and unique values, and `owner` repeats
 * the tenant as plain data, so a record that reaches the wrong tenant shows.
 */
import { Entity, Field, Index, PartitionKey, PrimaryKey } from 'keywright';
import { TENANTS as AWKWARD_TENANTS } from '../tenants/shop';

export const TENANTS = [...AWKWARD_TENANTS, ...Array.from({ length: 27 }, (_, n) => `shop${n}`)];
export const PRODUCTS = 2;
export const OPENING_STOCK = 1_000_000;
export const HANDLES = ['ann', 'bob', 'cy'];
export const EMAILS = Array.from({ length: 60 }, (_, n) => `${n}@example.com`);

@Entity('stock', { group: 'sales' })
export class Stock {
  @PartitionKey({ type: String }) tenantId: string;
  @PrimaryKey({ type: Number }) id: number;
  @Field({ type: String }) owner: string;
  @Index() @Field({ type: 'int' }) left: number;
  @Field({ type: 'int' }) orders: number;
}

/** Written with its product's stock, whose count of orders gives it its number. */
@Entity('order', { group: 'sales', storage: 'protobuf', indexes: 'compact' })
export class Order {
  @PartitionKey({ type: String, tag: 1 }) tenantId: string;
  @PrimaryKey({ type: String, tag: 2 }) id: string;
  @Field({ type: String, tag: 3 }) owner: string;
  @Index({ unique: true }) @Field({ type: String, tag: 4 }) number: string;
  @Index() @Field({ type: 'int', tag: 5 }) product: number;
  @Field({ type: 'int', tag: 6 }) quantity: number;
}

@Entity('customer', { group: 'sales' })
export class Customer {
  @PartitionKey({ type: String }) tenantId: string;
  @PrimaryKey({ type: Number }) id: number;
  @Field({ type: String }) owner: string;
  @Index({ unique: true }) @Field({ type: String }) handle: string;
  @Index({ unique: true, global: true }) @Field({ type: String }) email: string;
}

/** Each writer increments one of its own in each tenant. */
@Entity('tally', { group: 'sales' })
export class Tally {
  @PartitionKey({ type: String }) tenantId: string;
  @PrimaryKey({ type: String }) id: string;
  @Field({ type: 'int' }) count: number;
}

export const entities = [Stock, Order, Customer, Tally];

export const orderNumber = (product: number, position: number) => `${product}-${position}`;
