import { IsInt, IsString, Length, Matches } from 'class-validator';
import { DeletedAt, Entity, Field, Index, PartitionKey, PrimaryKey } from 'keywright';

/** Also the body of a request: `whitelist` drops the properties that have no rule, such as `shop`. */
@Entity('product', { group: 'sales' })
export class Product {
  @PartitionKey shop!: string;
  /** The shop chooses it, and another shop may choose the same. */
  @Matches(/^[\w-]{1,40}$/) @PrimaryKey id!: string;
  @Length(1, 200) @Field() name!: string;
  @IsString()
  @Index()
  @Field({ type: 'decimal', scale: 2, min: '0', max: '10000000' })
  price!: string;
  @IsInt() @Field({ type: 'int', min: 0 }) stock!: number;
  /** A product that is off sale is kept, since orders refer to it. */
  @DeletedAt deletedAt?: Date;
}
