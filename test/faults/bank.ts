import { Entity, Field, Index, PrimaryKey } from 'keywright';

export const ACCOUNTS = 12;
export const OPENING_BALANCE = 1000;
export const NAMES = 10;
export const POLICY = { pageSize: 6, timeout: 20_000 };

@Entity('account', { group: 'bank' })
export class Account {
  @PrimaryKey({ type: Number }) id: number;
  @Index() @Field({ type: 'int' }) balance: number;
}

/** One for each transfer, written with it. */
@Entity('transfer', { group: 'bank', storage: 'protobuf', indexes: 'compact' })
export class Transfer {
  @PrimaryKey({ type: String, tag: 1 }) id: string;
  @Field({ type: 'int', tag: 2 }) from: number;
  @Field({ type: 'int', tag: 3 }) to: number;
  @Field({ type: 'int', tag: 4 }) amount: number;
}

@Entity('player', { partitions: 4 })
export class Player {
  @PrimaryKey({ type: Number }) id: number;
  @Index({ unique: true }) @Field({ type: String }) name: string;
}

/** Each writer increments one of its own. */
@Entity('tally')
export class Tally {
  @PrimaryKey({ type: String }) id: string;
  @Field({ type: 'int' }) count: number;
}

export const entities = [Account, Transfer, Player, Tally];
