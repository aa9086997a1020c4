import { isUtf8 } from 'node:buffer';
import { CorruptRecordError, LimitError, SchemaError, ValidationError } from '../../common/errors';
import { STRICT_VALUE_BYTES } from '../../common/policy';
import { buildValueModel } from '../../schema/build/entities';
import { malformed } from '../../schema/codec/corrupt';
import { fromJson, toJson } from '../../schema/codec/json';
import { protobufCodec } from '../../schema/codec/protobuf';
import { parseJson, textForm, type TextForm } from '../../schema/codec/scalar-text';
import type { TypeSpec } from '../../schema/decorators/fields';
import { createMapper } from '../../schema/mapping/mapper';
import type { Mapper } from '../../schema/mapping/types';
import type { EntitySchema, FieldType } from '../../schema/types';
import type { Definition } from './definition';
import { checkedList, type MemberOptions, type ValueOptions } from './options';

/** The TypeScript type that a `type` option stands for. */
export type ValueOf<Type> = Type extends StringConstructor
  ? string
  : Type extends NumberConstructor | 'int'
    ? number
    : Type extends BooleanConstructor
      ? boolean
      : Type extends BigIntConstructor
        ? bigint
        : Type extends DateConstructor
          ? Date
          : Type extends BufferConstructor
            ? Buffer
            : Type extends 'json'
              ? unknown
              : Type extends readonly (infer Element)[]
                ? ValueOf<Element>[]
                : Type extends new (...args: never[]) => infer Instance
                  ? Instance
                  : Type extends () => infer Inner
                    ? ValueOf<Inner>
                    : Type[keyof Type & string];

/** The `type` options that stand for a scalar TypeScript type. */
export type TypeFor<T> = [T] extends [string]
  ? StringConstructor
  : [T] extends [number]
    ? NumberConstructor | 'int'
    : [T] extends [boolean]
      ? BooleanConstructor
      : [T] extends [bigint]
        ? BigIntConstructor
        : [T] extends [Date]
          ? DateConstructor
          : never;

/** A value as Redis holds it. */
export type Raw = string | Buffer;

/** Moves a row value to its stored form and back. `read` gives undefined for another type. */
interface Form {
  write(value: unknown): Raw;
  read(raw: Raw): unknown;
}

function jsonForm(type: FieldType, path: string): TextForm {
  return {
    write: (value) => JSON.stringify(toJson(type, value)),
    read: (text) => fromJson(type, parseJson(text), path) ?? undefined,
  };
}

function readableForm(type: FieldType, path: string): Form {
  const form =
    type.kind === 'object' || type.kind === 'array' ? jsonForm(type, path) : textForm(type);
  return {
    write: (value) => form.write(value),
    read(raw) {
      const text = raw.toString();
      const broken = typeof raw !== 'string' && text.includes('\ufffd') && !isUtf8(raw);
      return broken ? undefined : form.read(text);
    },
  };
}

function protobufForm(schema: EntitySchema): Form {
  const codec = protobufCodec(schema, { stamped: false });
  return {
    write: (value) => codec.encode([value], ''),
    read: (raw) => codec.decode(raw as Buffer).row[0],
  };
}

const BYTES_FORM: Form = { write: (value) => value as Buffer, read: (raw) => raw };

/** Checks a structure's values as an entity's fields are checked, and stores them. */
export class Values<T> {
  readonly type: FieldType;
  /** Whether stored values must be read as Buffers. */
  readonly binary: boolean;
  private readonly mapper: Mapper<{ value: T }>;
  private readonly form: Form;

  constructor(
    protected readonly definition: Definition<ValueOptions>,
    defaultType: TypeSpec = 'json',
    /** Bytes go as base64, for elements that must be text. */
    textOnly = false,
  ) {
    const { label, options, context } = definition;
    const protobuf = options.storage === 'protobuf';
    const type = options.type ?? defaultType;
    const model = buildValueModel(type, protobuf ? 'protobuf' : 'hash', label);
    this.type = model.schema.fields[0].type;
    this.mapper = createMapper(model.schema, model, context.policy);
    this.binary = protobuf || (this.type.kind === 'bytes' && !textOnly);
    if (protobuf) this.form = protobufForm(model.schema);
    else this.form = this.binary ? BYTES_FORM : readableForm(this.type, `${label}.value`);
  }

  encode(value: T): Raw {
    const { label, context } = this.definition;
    if (value === null || value === undefined) {
      const message = `A value of ${label} cannot be null or undefined, which stand for a miss; leave it out, or wrap it in an object.`;
      throw new ValidationError(message, { entity: label, value });
    }
    const raw = this.form.write(this.mapper.create({ value })[0]);
    const { strict, maxRecordBytes } = context.policy;
    const byRule = strict && STRICT_VALUE_BYTES < maxRecordBytes;
    const limit = byRule ? STRICT_VALUE_BYTES : maxRecordBytes;
    if (raw.length * 3 <= limit || Buffer.byteLength(raw) <= limit) return raw;
    const fix = byRule ? 'as the strict policy asks' : 'or raise policy.maxRecordBytes';
    throw new LimitError(`A value of ${label} is over ${limit} bytes; shrink it, ${fix}.`);
  }

  /** A new copy of the value that was read from `key`. */
  decode(raw: Raw, key: string): T {
    try {
      const value = this.form.read(raw);
      if (value === undefined) throw malformed(`${this.definition.label}.value`, this.type.kind);
      return this.mapper.hydrate([value]).value;
    } catch (error) {
      if (error instanceof CorruptRecordError) error.key = key;
      throw error;
    }
  }
}

/** Values that are compared by their stored text, so that each has exactly one. */
export class Members<T> extends Values<T> {
  constructor(definition: Definition<MemberOptions>) {
    super(definition, String, true);
    if (['object', 'array', 'json'].includes(this.type.kind)) {
      throw new SchemaError(
        `The members of ${definition.label} must be scalars or an enum, as equal objects can be written in several ways; store their ids.`,
      );
    }
  }

  override encode(member: T): string {
    const { label: entity, options } = this.definition;
    if (typeof member !== 'string' && options.type === undefined) {
      const message = `A member of ${entity} must be a string; for other members give it a \`type\`, such as 'int'.`;
      throw new ValidationError(message, { entity, value: member });
    }
    const text = super.encode(member === 0 ? (0 as T) : member) as string; // -0 is 0
    return this.definition.short('member', text);
  }

  /** The texts of the members of one call, each once. */
  distinct(members: readonly T[]): string[] {
    const texts = checkedList(this.definition.label, 'members', members).map((m) => this.encode(m));
    return texts.length > 1 ? [...new Set(texts)] : texts;
  }
}
