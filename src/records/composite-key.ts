import type { CompositeId, Id } from '../common/id';
import type { Policy } from '../common/policy';
import { isRecord } from '../common/values';
import { KEY_SEPARATOR, keyOfPart, partOf } from '../indexes/member';
import type { Row } from '../schema/codec/types';
import { keyReader } from '../schema/mapping/values';
import { keyFieldsOf } from '../schema/primary-key';
import type { EntitySchema, FieldSchema } from '../schema/types';
import { inside, refuse, type ValidationContext } from '../schema/validation-context';
import { isKeyText, keyValue } from './key-text';

const escape = (value: unknown) => String(value).replace(/[%,]/g, encodeURIComponent);
const unescape = (text: string) => text.replace(/%2[5C]/g, decodeURIComponent);
const split = (text: string) => text.split(',').map(unescape);

/** The text of a composite id: its values, with commas between them. */
export function compositeText(values: readonly unknown[]): string {
  return values.map(escape).join(',');
}

/** A primary key of several fields. It converts an id between its object, its text and its index part. */
export class CompositeKey {
  readonly fields: readonly FieldSchema[];
  /** Where each of them is in a row. */
  readonly positions: readonly number[];
  /** The key as messages show it. */
  readonly label: string;
  private readonly readers: readonly ((input: unknown) => Id)[];
  private readonly context: ValidationContext;

  constructor(schema: EntitySchema, policy: Policy) {
    this.fields = keyFieldsOf(schema);
    this.positions = this.fields.map((field) => schema.fields.indexOf(field));
    this.label = `{ ${this.fields.map(({ property }) => property).join(', ')} }`;
    this.readers = this.fields.map((field) => keyReader(schema.name, field));
    this.context = { entity: schema.name, path: '', policy };
  }

  /** Checks an id from a user, and gives its text. */
  read(input: unknown): string {
    const { fields, context } = this;
    const isOwn = (name: string) => fields.some(({ property }) => property === name);
    if (!isRecord(input) || !Object.keys(input).every(isOwn)) {
      refuse(context, `has a composite key; give an id as just ${this.label}`, input);
    }
    return this.check(fields.map(({ property }) => input[property]));
  }

  /** Checks the key fields of a row from a user, and gives its id's text. */
  readRow(row: Row): string {
    return this.check(this.positions.map((at) => row[at]));
  }

  /** Checks the value of one of the fields. */
  readField(field: FieldSchema, input: unknown): Id {
    return this.readers[field.keyPosition!](input);
  }

  textOfRow(row: Row): string {
    return compositeText(this.positions.map((at) => row[at]));
  }

  /** The id with this text. `convert` gives each field's value. */
  value(text: string, convert = keyValue): CompositeId {
    const texts = split(text);
    return Object.fromEntries(
      this.fields.map(({ property, type }, at) => [property, convert(type, texts[at])]),
    );
  }

  part(text: string): string {
    const texts = split(text);
    return this.fields
      .map(({ type }, at) => partOf(type, keyValue(type, texts[at]), false))
      .join(KEY_SEPARATOR);
  }

  /** The text of the id with this part. A damaged part gives text that is no id. */
  textOfPart(part: string): string {
    const parts = part.split(KEY_SEPARATOR);
    if (parts.length !== this.fields.length) return escape(part);
    return compositeText(this.fields.map(({ type }, at) => keyOfPart(type, parts[at])));
  }

  /** Whether text that was found in Redis has the form of an id. */
  isText(text: string): boolean {
    const texts = split(text);
    return (
      texts.length === this.fields.length &&
      this.fields.every(({ type }, at) => isKeyText(type, texts[at])) &&
      compositeText(texts) === text
    );
  }

  private check(values: readonly unknown[]): string {
    const missing = this.fields.find((_, at) => values[at] === undefined);
    if (missing) {
      refuse(inside(this.context, missing.property), `is missing; an id is ${this.label}`);
    }
    return compositeText(values.map((value, at) => this.readers[at](value)));
  }
}
