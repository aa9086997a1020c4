import { LimitError } from '../common/errors';
import type { Id } from '../common/id';
import type { Policy } from '../common/policy';
import { exceedsBytes } from '../common/values';
import { BUILT_IN_INDEXES, createIndex } from '../indexes/kinds/create';
import type { IndexKind } from '../indexes/kinds/index-kind';
import { partOf } from '../indexes/member';
import { createMapper } from '../schema/mapping/mapper';
import type { Mapper } from '../schema/mapping/types';
import { toId } from '../schema/mapping/values';
import type { EntityModel } from '../schema/model';
import type { EntitySchema, FieldSchema, FieldType } from '../schema/types';
import { createFormat } from './formats/create';
import type { RecordFormat } from './formats/record-format';

/**
 * All that follows from an entity's schema without asking Redis. Below the repository, an id is
 * always its text.
 */
export class CompiledSchema {
  readonly mapper: Mapper<object>;
  readonly format: RecordFormat;
  /** The declared indexes that writes keep. */
  readonly indexes: readonly IndexKind[];
  /** Those, and the built-in ones. */
  readonly allIndexes: readonly IndexKind[];
  /** Where in a row the field of each role is, or -1. */
  readonly at: Readonly<Record<NonNullable<FieldSchema['role']>, number>>;
  readonly idType: FieldType;

  constructor(
    readonly schema: EntitySchema,
    readonly policy: Policy,
    /** Without one, records are plain objects. */
    model?: EntityModel,
  ) {
    const at = (role: FieldSchema['role']) => schema.fields.findIndex((f) => f.role === role);
    this.at = {
      id: at('id'),
      version: at('version'),
      createdAt: at('createdAt'),
      updatedAt: at('updatedAt'),
    };
    this.idType = schema.fields[this.at.id].type;
    this.mapper = createMapper(schema, model, policy);
    this.format = createFormat(schema, policy);
    this.indexes = schema.indexes
      .filter((index) => index.state !== 'dropping')
      .map((index) => createIndex(schema, index, policy));
    this.allIndexes = [...this.indexes, ...BUILT_IN_INDEXES];
  }

  indexNamed(name: string): IndexKind | undefined {
    return this.allIndexes.find((index) => index.name === name);
  }

  /** Checks an id from a user, and gives its text. */
  idText(input: unknown): string {
    const text = String(toId(this.schema, input));
    const limit = this.policy.maxKeyBytes;
    if (!exceedsBytes(text, limit)) return text;
    throw new LimitError(
      `An id of ${this.schema.name} is over ${limit} bytes; shorten it or raise policy.maxKeyBytes.`,
    );
  }

  idValue(text: string): Id {
    const { kind } = this.idType;
    return kind === 'string' ? text : kind === 'bigint' ? BigInt(text) : Number(text);
  }

  /** How an id ends each of its index members. */
  idPart(text: string): string {
    return partOf(this.idType, this.idValue(text), false);
  }
}
