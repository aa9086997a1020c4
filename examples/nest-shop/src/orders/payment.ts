import { Type } from 'class-transformer';
import { IsIBAN, Length, Matches, ValidateNested } from 'class-validator';
import { Field } from 'keywright';

export class Card {
  @Matches(/^\d{4}$/) @Field() last4!: string;
  /** From the payment provider. It can charge the card, so no answer may hold it. */
  @Length(1, 200) @Field({ hidden: true }) token?: string;
}

export class DirectDebit {
  @Length(1, 200) @Field() holder!: string;
  @IsIBAN() @Field({ hidden: true }) iban?: string;
}

/** The body of a request. Keywright refuses one that names both members, or neither. */
export class Payment {
  @ValidateNested() @Type(() => Card) card?: Card;
  @ValidateNested() @Type(() => DirectDebit) debit?: DirectDebit;
}
