/** The lines of a dump: a head; for each entity a section and its records; an end. */
import type { CatalogEntry } from '../../records/catalog/catalog';

/** Text, or bytes that are not UTF-8. */
export type RawJson = string | { base64: string };

export interface HeadLine {
  keywright: 'dump';
  /** The highest stored format among its entities, so that a release refuses what it cannot keep. */
  format: number;
}

/** What the stored schema says of an entity, apart from the state of its keys. */
export type Description = Pick<CatalogEntry, 'schema' | 'version'>;

export interface SectionLine extends Description {
  entity: string;
  /** The last id that its sequence gave. */
  sequence?: number;
}

export interface RecordLine {
  /** The entity's name, so that no record can pass for another entity's. */
  of: string;
  /** By stored name, in the form that `toJson` gives. */
  record: unknown;
  expires?: string;
  /** Names and values in turn, of the hash fields that the schema lacks. */
  extra?: RawJson[];
}

export interface EndLine {
  end: 'dump';
  /** How many sections and records came before it. */
  entities: number;
  records: number;
}

export type DumpLine = HeadLine | SectionLine | RecordLine | EndLine;
