import { IsInt, Length, Matches, Max, Min } from 'class-validator';
import { Entity, Field, Index, PartitionKey, PrimaryKey } from 'keywright';

/** Also the body of a request: `whitelist` drops the properties that have no rule, such as `shop`. */
@Entity('product', { group: 'sales' })
export class Product {
  @PartitionKey shop!: string;
  /** The shop chooses it, and another shop may choose the same. */
  @Matches(/^[\w-]{1,40}$/) @PrimaryKey id!: string;
  @Length(1, 200) @Field() name!: string;
  @IsInt() @Min(0) @Max(1e9) @Index() @Field({ type: 'int' }) cents!: number;
  @IsInt() @Field({ type: 'int', min: 0 }) stock!: number;
}
