import { IsInt, Length, Max, Min } from 'class-validator';
import { Entity, Field, Index, PrimaryKey } from 'keywright';

/** Also the body of a request: `whitelist` drops the properties that have no rule, such as `id`. */
@Entity('product', { group: 'sales' })
export class Product {
  @PrimaryKey({ generate: 'sequence' }) id!: number;
  @Length(1, 200) @Field() name!: string;
  @IsInt() @Min(0) @Max(1e9) @Index() @Field({ type: 'int' }) cents!: number;
  @IsInt() @Field({ type: 'int', min: 0 }) stock!: number;
}
