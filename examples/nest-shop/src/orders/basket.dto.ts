import { Type } from 'class-transformer';
import {
  ArrayMaxSize,
  ArrayNotEmpty,
  IsInt,
  IsObject,
  IsString,
  Max,
  Min,
  ValidateNested,
} from 'class-validator';

class BasketLine {
  @IsString() productId!: string;
  @IsInt() @Min(1) @Max(1000) quantity!: number;
}

export class Basket {
  @ArrayNotEmpty()
  @ArrayMaxSize(100)
  @IsObject({ each: true })
  @ValidateNested()
  @Type(() => BasketLine)
  lines!: BasketLine[];
}
