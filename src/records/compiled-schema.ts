import { LimitError, ScopeError, ValidationError } from '../common/errors';
import type { Id } from '../common/id';
import type { Policy } from '../common/policy';
import { exceedsBytes } from '../common/values';
import { ownId, scopedId, tenantOfId } from '../engine/keys/scoped-id';
import { BUILT_IN_INDEXES, createIndex } from '../indexes/kinds/create';
import { positionsRead, type IndexKind } from '../indexes/kinds/index-kind';
import { END, keyOfPart, lastPart, partOf, scopedParts } from '../indexes/member';
import type { Row } from '../schema/codec/types';
import { holdsHidden } from '../schema/hidden';
import { createMapper } from '../schema/mapping/mapper';
import type { Mapper } from '../schema/mapping/types';
import { keyReader } from '../schema/mapping/values';
import type { EntityModel } from '../schema/model';
import { partitionKeyOf } from '../schema/partition-key';
import type { EntitySchema, FieldSchema, FieldType } from '../schema/types';
import { createFormat } from './formats/create';
import type { RecordFormat } from './formats/record-format';

/**
 * All that follows from an entity's schema without asking Redis. Below the repository, an id is
 * always its text, which with a partition key is a scoped id.
 */
export class CompiledSchema {
  readonly mapper: Mapper<object>;
  readonly format: RecordFormat;
  /** The declared indexes that writes keep. */
  readonly indexes: readonly IndexKind[];
  /** Those, and the built-in ones. */
  readonly allIndexes: readonly IndexKind[];
  /** The top-level fields that index entries depend on. */
  readonly indexedPositions: readonly number[];
  /** Whether a claim can lie in another partition than its record. */
  readonly hasRemoteClaims: boolean;
  /** Whether a field is hidden, at any depth. */
  readonly hasHidden: boolean;
  /** Where in a row the field of each role is, or -1. */
  readonly at: Readonly<Record<NonNullable<FieldSchema['role']>, number>>;
  readonly idType: FieldType;
  /** The type of the partition key. A shared entity has none. */
  readonly tenantType: FieldType | undefined;
  private readonly readId: (input: unknown) => Id;
  private readonly readTenant: ((input: unknown) => Id) | undefined;

  constructor(
    readonly schema: EntitySchema,
    readonly policy: Policy,
    /** Without one, records are plain objects. */
    model?: EntityModel,
  ) {
    const at = (role: FieldSchema['role']) => schema.fields.findIndex((f) => f.role === role);
    this.at = {
      id: at('id'),
      partitionKey: at('partitionKey'),
      version: at('version'),
      createdAt: at('createdAt'),
      updatedAt: at('updatedAt'),
      deletedAt: at('deletedAt'),
    };
    this.idType = schema.fields[this.at.id].type;
    this.readId = keyReader(schema.name, schema.fields[this.at.id]);
    const partitionKey = partitionKeyOf(schema);
    this.tenantType = partitionKey?.type;
    this.readTenant = partitionKey && keyReader(schema.name, partitionKey);
    this.hasHidden = schema.fields.some(holdsHidden);
    this.mapper = createMapper(schema, model, policy);
    this.format = createFormat(schema, policy);
    this.indexes = schema.indexes
      .filter((index) => index.state !== 'dropping')
      .map((index) => createIndex(schema, index, policy));
    this.allIndexes = [...this.indexes, ...BUILT_IN_INDEXES];
    this.indexedPositions = [...new Set(this.indexes.flatMap(positionsRead))];
    this.hasRemoteClaims =
      schema.partitions > 1 && this.indexes.some((index) => index.unique && !index.scopedClaims);
  }

  indexNamed(name: string): IndexKind | undefined {
    return this.allIndexes.find((index) => index.name === name);
  }

  /** Whether a row is that of a soft-deleted record. Every read loads the field that tells. */
  isDeleted(row: Row): boolean {
    const { deletedAt } = this.at;
    return deletedAt >= 0 && row[deletedAt] !== undefined && row[deletedAt] !== null;
  }

  /** Checks an id from a user, and gives its text, without a tenant. */
  idText(input: unknown): string {
    const text = String(this.readId(input));
    const limit = this.policy.maxKeyBytes;
    if (!exceedsBytes(text, limit)) return text;
    throw new LimitError(
      `An id of ${this.schema.name} is over ${limit} bytes; shorten it or raise policy.maxKeyBytes.`,
    );
  }

  /** Checks that a tenant fits the partition key, and gives it as a row holds it. */
  tenantValue(tenant: string): Id {
    try {
      return this.readTenant!(tenant);
    } catch (error) {
      if (!(error instanceof ValidationError)) throw error;
      throw new ScopeError(`The scope does not fit the partition key: ${error.message}`, error);
    }
  }

  /** The id of the record with this text in a tenant. A shared entity takes no notice of the tenant. */
  idIn(tenant: string | undefined, text: string): string {
    return this.tenantType ? scopedId(tenant!, text) : text;
  }

  /** The id of a row's record. */
  idOfRow(row: Row): string {
    return this.idIn(this.tenantOfRow(row), String(row[this.at.id]));
  }

  tenantOfRow(row: Row): string | undefined {
    return this.tenantType && String(row[this.at.partitionKey]);
  }

  tenantOf(id: string): string | undefined {
    return this.tenantType && tenantOfId(id);
  }

  /** An id as users see it, which is without its tenant. */
  idValue(id: string): Id {
    return keyValue(this.idType, this.tenantType ? ownId(id) : id);
  }

  /** A record's member of the id index. Its members of the other indexes are made from this. */
  idPart(id: string): string {
    const own = partOf(this.idType, this.idValue(id), false);
    return this.tenantType ? this.tenantPrefix(tenantOfId(id)) + own : own;
  }

  /** What the index members of a tenant start with. */
  tenantPrefix(tenant: string): string {
    return partOf(this.tenantType!, keyValue(this.tenantType!, tenant), false) + END;
  }

  /** The id of the record that a member of any index stands for. */
  idOfMember(member: string): string {
    if (!this.tenantType) return keyOfPart(this.idType, lastPart(member));
    const [tenant, own] = scopedParts(member);
    return scopedId(keyOfPart(this.tenantType, tenant), keyOfPart(this.idType, own));
  }

  /** Whether text that was found in Redis has the form of an id. */
  isId(text: string): boolean {
    if (!this.tenantType) return isKeyText(this.idType, text);
    try {
      const [tenant, own] = [tenantOfId(text), ownId(text)];
      const fits = isKeyText(this.tenantType, tenant) && isKeyText(this.idType, own);
      return fits && tenant !== '' && scopedId(tenant, own) === text;
    } catch {
      return false; // a malformed escape
    }
  }
}

/** An id or a tenant in the form of its type, given its text. */
export function keyValue({ kind }: FieldType, text: string): Id {
  return kind === 'string' ? text : kind === 'bigint' ? BigInt(text) : Number(text);
}

function isKeyText({ kind }: FieldType, text: string): boolean {
  if (kind === 'string') return true;
  return /^(0|-?[1-9]\d*)$/.test(text) && (kind === 'bigint' || Number.isSafeInteger(Number(text)));
}
