/** The decorators for methods that run around an entity's writes and reads. */
import { recorder, type MemberDecorator } from './registry';

export const HOOK_KINDS = [
  'BeforeInsert',
  'AfterInsert',
  'BeforeUpdate',
  'AfterUpdate',
  'BeforeDelete',
  'AfterDelete',
  'AfterLoad',
] as const;

export type HookKind = (typeof HOOK_KINDS)[number];

const hook = (kind: HookKind) => recorder(kind) as MemberDecorator & (() => MemberDecorator);

/** Runs before a new record is stored. What it changes is checked and stored. */
export const BeforeInsert = hook('BeforeInsert');

/** Runs once a new record has been stored. */
export const AfterInsert = hook('AfterInsert');

/** Runs before a change is stored, and is given the entity as it was. Its own changes are stored. */
export const BeforeUpdate = hook('BeforeUpdate');

/** Runs once a change has been stored, and is given the entity as it was. */
export const AfterUpdate = hook('AfterUpdate');

/** Runs before a record is deleted. Throwing keeps the record. */
export const BeforeDelete = hook('BeforeDelete');

/** Runs once a record has been deleted. */
export const AfterDelete = hook('AfterDelete');

/** Runs on each instance that a repository makes for its caller. */
export const AfterLoad = hook('AfterLoad');
