import type { Class } from '../../schema/types';
import type { Progress, ReportedId } from '../report';

/** A change to every record of an entity. Each version is applied once, in rising order. */
export interface Transform {
  /** The entity's class or name. */
  readonly entity: Class | string;
  /** A whole number from 1, and at most the class's `schemaVersion`. */
  readonly version: number;
  /** Takes a record as a plain object, and returns the new one or changes it in place. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  up(record: any): object | void | Promise<object | void>;
}

export interface MigrateOptions {
  /** Removes the stored indexes, fields and relations that the classes lack. */
  drop?: boolean;
  /** Reports the steps and the problems that would block them, and writes nothing. */
  dryRun?: boolean;
  /** Gives up a conversion that was stopped while it copied, and does nothing else. */
  abort?: boolean;
  transforms?: readonly Transform[];
  /** Called after each bounded step. */
  onProgress?: (progress: Progress) => void;
}

/** One change that brings what is stored into line with the classes. */
export interface MigrationStep {
  readonly entity: string;
  readonly action:
    | 'build-index'
    | 'drop-index'
    | 'drop-field'
    | 'drop-relation'
    | 'transform'
    | 'convert'
    | 'abort';
  /** The index, the field, the transform's version, or what a conversion changes. */
  readonly subject: string;
  /** `'planned'` in a dry run; `'kept'` without `drop`; `'blocked'` by the report's problems. */
  status: 'done' | 'planned' | 'kept' | 'blocked';
}

/** A record that keeps a step from being done. */
export interface MigrationProblem {
  readonly kind: 'duplicate-value' | 'invalid-record';
  readonly entity: string;
  /** A bigint is given as its digits. */
  readonly id: ReportedId;
  /** The tenant that the record is in, or else the one that it would get. */
  readonly scope?: string | number;
  /** It is `'id'` if two records would get one id. */
  readonly index?: string;
  /** For `'duplicate-value'`, another record with the same value. */
  readonly ownerId?: ReportedId;
  readonly ownerScope?: string | number;
  readonly message: string;
}

/** What a migration did, or in a dry run would do. */
export interface MigrationReport {
  steps: MigrationStep[];
  /** Empty unless a step is blocked. */
  problems: MigrationProblem[];
  /** How many more problems there were than the 10,000 listed. */
  omitted?: number;
}
