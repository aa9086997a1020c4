/** The decorators for properties that `include` fills. They are never stored. */
import type { DataKey } from '../markers';
import type { Class, DeleteRule } from '../types';
import { calledRecorder, type MemberDecorator } from './registry';

export interface ManyToOneOptions {
  /** The field of this class that holds the parent's id. */
  by: string;
  /** The default is `'restrict'`. */
  onDelete?: DeleteRule;
}

export interface OneToManyOptions<Child = Record<string, unknown>> {
  /** The field that the child's `@ManyToOne` names. */
  by: DataKey<Child>;
}

export interface ManyToManyOptions<Join extends object = Record<string, unknown>> {
  /** The join entity, which has a `@ManyToOne` to each side. */
  through: () => Class<Join>;
  /** The join's field that holds this record's id, if several lead to this class. */
  by?: DataKey<Join>;
  /** The join's field that holds the other record's id, if several more lead to its class. */
  to?: DataKey<Join>;
}

/** The parent whose id a field of this class holds. That field gets an index if it has none. */
export const ManyToOne = calledRecorder('ManyToOne') as (
  parent: () => Class,
  options: ManyToOneOptions,
) => MemberDecorator;

/** The records whose `@ManyToOne` leads here. */
export const OneToMany = calledRecorder('OneToMany') as <Child extends object>(
  child: () => Class<Child>,
  options: OneToManyOptions<Child>,
) => MemberDecorator;

/** The records that a join entity links to this one. */
export const ManyToMany = calledRecorder('ManyToMany') as <Join extends object>(
  target: () => Class,
  options: ManyToManyOptions<Join>,
) => MemberDecorator;
