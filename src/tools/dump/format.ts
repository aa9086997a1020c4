/**
 * The lines of a dump: a header, the last numbers of locks and sequences, a section line and the
 * records of each entity, the other keys of structures, and an end line.
 */
import type { CatalogEntry } from '../../records/catalog/catalog';

/** The first format in which a dump holds structures. Release 0.1.0 refuses it at the header. */
export const STRUCTURES_FORMAT = 2;

/** Text, or bytes that are not UTF-8. */
export type RawJson = string | { base64: string };

export interface HeaderLine {
  keywright: 'dump';
  /** The highest format among its contents, so that a release refuses what it cannot keep. */
  format: number;
}

export interface SectionLine extends Pick<CatalogEntry, 'schema' | 'version'> {
  entity: string;
  /** The last id that its sequence gave. */
  sequence?: number;
}

export interface RecordLine {
  /** The entity's name, so that a lost section line cannot put records in the wrong entity. */
  of: string;
  /** By stored name, in the form that `toJson` gives. */
  record: unknown;
  expires?: string;
  /** The hash fields that the schema lacks, as names and values in turn. */
  extra?: RawJson[];
}

export type KeyType = 'string' | 'list' | 'set' | 'hash' | 'zset';

/** One key of a structure, or one part of a large one. */
export interface KeyLine {
  /** Without the store's prefix. */
  key: string;
  type: KeyType;
  /** The string, or the elements. A hash has fields and values in turn, a zset members and scores. */
  values: RawJson[];
  /** How many parts came before it, if any did. */
  part?: number;
  /** Another part follows. */
  more?: true;
  /** For a queue's taken or delayed message, when it is due; for a dead letter, when it failed. */
  score?: string | undefined;
  /** On the last part. */
  expires?: string;
}

export interface EndLine {
  end: 'dump';
  /** How many sections and records came before it. */
  entities: number;
  records: number;
  /** How many key lines came before it, if any did. */
  keyLines?: number;
}
