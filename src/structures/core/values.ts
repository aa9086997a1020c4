import { isUtf8 } from 'node:buffer';
import { CorruptRecordError, LimitError, SchemaError, ValidationError } from '../../common/errors';
import { valueLimit } from '../../common/policy';
import { exceedsBytes } from '../../common/values';
import { buildValueModel } from '../../schema/build/entities';
import { malformed } from '../../schema/codec/corrupt';
import { fromJson, toJson } from '../../schema/codec/json';
import { parseJson } from '../../schema/codec/json-values';
import { protobufCodec } from '../../schema/codec/protobuf';
import { textForm } from '../../schema/codec/scalar-text';
import type { TextForm } from '../../schema/codec/types';
import type { CompositeType } from '../../schema/decorators/composite-types';
import type { TypeSpec } from '../../schema/decorators/fields';
import { createMapper } from '../../schema/mapping/mapper';
import type { Mapper } from '../../schema/mapping/types';
import { isLeaf } from '../../schema/paths';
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
                    : Type extends CompositeType<infer Kind, infer Of>
                      ? CompositeValue<Kind, Of>
                      : Type[keyof Type & string];

type CompositeValue<Kind, Of> = Kind extends 'map'
  ? Map<string, ValueOf<Of>>
  : Kind extends 'record'
    ? { [key: string]: ValueOf<Of> }
    : Kind extends 'set'
      ? Set<ValueOf<Of>>
      : {
          [Name in keyof Of]: ValueOf<Of[Name] extends { type: infer Own } ? Own : Of[Name]>;
        }[keyof Of];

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
export type RawValue = string | Buffer;

/** Converts a value to what Redis holds, and back. `read` gives undefined for another type. */
interface ValueForm {
  write(value: unknown): RawValue;
  read(raw: RawValue): unknown;
}

function jsonForm(type: FieldType, path: string): TextForm {
  return {
    write: (value) => JSON.stringify(toJson(type, value)),
    read: (text) => fromJson(type, parseJson(text), path) ?? undefined,
  };
}

function readableForm(type: FieldType, path: string): ValueForm {
  const form = isLeaf(type) ? textForm(type) : jsonForm(type, path);
  return {
    write: (value) => form.write(value),
    read(raw) {
      const text = raw.toString();
      const broken = typeof raw !== 'string' && text.includes('\ufffd') && !isUtf8(raw);
      return broken ? undefined : form.read(text);
    },
  };
}

function protobufForm(schema: EntitySchema): ValueForm {
  const codec = protobufCodec(schema, { stamped: false });
  return {
    write: (value) => codec.encode([value], ''),
    read: (raw) => codec.decode(raw as Buffer).row[0],
  };
}

const BYTES_FORM: ValueForm = { write: (value) => value as Buffer, read: (raw) => raw };

/** Checks a structure's values as an entity's fields are checked, and encodes and decodes them. */
export class StructureCodec<T> {
  readonly type: FieldType;
  /** Whether stored values must be read as Buffers. */
  readonly binary: boolean;
  private readonly mapper: Mapper<{ value: T }>;
  private readonly form: ValueForm;
  private readonly limit: ReturnType<typeof valueLimit>;

  constructor(
    protected readonly definition: Definition<ValueOptions>,
    defaultType: TypeSpec = 'json',
    /** Stores bytes as base64, for members, which must be text. */
    textOnly = false,
  ) {
    const { label, options, context } = definition;
    const protobuf = options.storage === 'protobuf';
    const type = options.type ?? defaultType;
    const model = buildValueModel(type, protobuf ? 'protobuf' : 'hash', label);
    this.type = model.schema.fields[0].type;
    this.limit = valueLimit(context.policy);
    this.mapper = createMapper(model.schema, model, context.policy);
    this.binary = protobuf || (this.type.kind === 'bytes' && !textOnly);
    if (protobuf) this.form = protobufForm(model.schema);
    else this.form = this.binary ? BYTES_FORM : readableForm(this.type, `${label}.value`);
  }

  encode(value: T): RawValue {
    const { label } = this.definition;
    if (value === null || value === undefined) {
      const message = `A value of ${label} cannot be null or undefined, which stand for a miss; leave it out, or wrap it in an object.`;
      throw new ValidationError(message, { entity: label, value });
    }
    const raw = this.form.write(this.mapper.create({ value })[0]);
    const { bytes, fix } = this.limit;
    if (!exceedsBytes(raw, bytes)) return raw;
    throw new LimitError(`A value of ${label} is over ${bytes} bytes; ${fix}.`);
  }

  /** A new copy of the value that was read from `key`. */
  decode(raw: RawValue, key: string): T {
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

/** The codec for members. Redis compares them by their stored text, so each must have only one. */
export class MemberCodec<T> extends StructureCodec<T> {
  constructor(definition: Definition<MemberOptions>) {
    super(definition, String, true);
    if (!isLeaf(this.type) || this.type.kind === 'json') {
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
    return this.definition.checkKeyBytes('member', text);
  }

  /** Encodes the members of one call, and drops duplicates. */
  distinct(members: readonly T[]): string[] {
    const texts = checkedList(this.definition.label, 'members', members).map((m) => this.encode(m));
    return texts.length > 1 ? [...new Set(texts)] : texts;
  }
}

/** The codec of a structure's values. Its tenants share it, as it is slow to make. */
export function valueCodecOf<T>(definition: Definition<ValueOptions>): StructureCodec<T> {
  return definition.declaration.shared('codec', () => new StructureCodec<T>(definition));
}

/** As `valueCodecOf`, for members. */
export function memberCodecOf<T>(definition: Definition<MemberOptions>): MemberCodec<T> {
  return definition.declaration.shared('codec', () => new MemberCodec<T>(definition));
}
