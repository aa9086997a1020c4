/** The lines of a dump: a header, then a section line and the records of each entity, then an end line. */
import type { CatalogEntry } from '../../records/catalog/catalog';

/** Text, or bytes that are not UTF-8. */
export type RawJson = string | { base64: string };

export interface HeaderLine {
  keywright: 'dump';
  /** The highest stored format among its entities, so that a release refuses what it cannot keep. */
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

export interface EndLine {
  end: 'dump';
  /** How many sections and records came before it. */
  entities: number;
  records: number;
}

export type DumpLine = HeaderLine | SectionLine | RecordLine | EndLine;
