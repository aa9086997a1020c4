import type { Layout } from '../../records/layout';
import type { Row, Stored } from '../../schema/codec/types';
import type { HookKind } from '../../schema/decorators/hooks';
import { sameRow, substitute } from '../../schema/mapping/merge';
import { copyRow } from '../../schema/mapping/undeclared';
import type { EntityModel, Hooks } from '../../schema/model';
import type { Validator } from '../../schema/validator';
import { originIn, setOrigin, type Origin } from '../repository/origin';
import { withManagedFields } from '../write/managed-fields';
import type { Decision, Mutation, Written } from '../write/mutation';
import { AfterHookError } from './after-hook-error';
import { undoAfterLoad } from './after-load';
import { trackReads } from './read-tracking';
import { validate } from './validation';

/** An entity's hooks and validators. An entity with neither has no lifecycle. */
export class Lifecycle {
  readonly hooks: Hooks;
  /** Whether a hook may change what is stored, and so fill in a required field. */
  readonly hasBeforeHooks: boolean;

  private constructor(
    private readonly model: EntityModel,
    private readonly validators: readonly Validator[],
  ) {
    this.hooks = model.hooks ?? {};
    this.hasBeforeHooks = Boolean(this.hooks.BeforeInsert ?? this.hooks.BeforeUpdate);
  }

  static of(model: EntityModel, shared: Validator | undefined): Lifecycle | undefined {
    const validators = [shared, model.validator].filter((one) => one !== undefined);
    const unused = validators.length === 0 && Object.keys(model.hooks ?? {}).length === 0;
    return unused ? undefined : new Lifecycle(model, validators);
  }

  /**
   * Runs `@BeforeInsert` on an instance of `row`, ahead of the write so that it can set the id.
   * `inputs` receives the fields whose given values the hook has read.
   */
  async beforeInsert(
    layout: Layout,
    row: Row,
    data: object,
    inputs?: Set<string>,
  ): Promise<object> {
    const entity = this.instance(layout, row, data);
    const run = () => this.run('BeforeInsert', entity);
    await (inputs ? trackReads(entity, this.model.fields.keys(), inputs, run) : run());
    // The write goes on with this instance, which must still tell what `@AfterLoad` did to `data`.
    const origin = this.changedOnLoad(data);
    if (origin) setOrigin(entity, origin);
    return entity;
  }

  /** Whether a mutation's decisions must go through `beforeWrite`. */
  intercepts(mutation: Mutation): boolean {
    const { hooks } = this;
    const checks = (source: unknown) => this.validators.length > 0 || !!this.changedOnLoad(source);
    switch (mutation.kind) {
      case 'insert': // `@BeforeInsert` has run by now, as it may make the id
        return checks(mutation.record.source);
      case 'patch':
      case 'increment':
        return !!hooks.BeforeUpdate || checks(mutation.source);
      case 'edit':
        return !!hooks.BeforeUpdate || checks(undefined);
      case 'merge':
        return this.hasBeforeHooks || checks(mutation.source);
      case 'delete':
        return !!hooks.BeforeDelete;
      case 'setTtl':
        return false;
    }
  }

  /** Runs the before-hooks and the validators on a decision, and gives what they make of it. */
  async beforeWrite(decision: Decision, before: Stored | null, layout: Layout): Promise<Decision> {
    const { row, ttl, edit } = decision;
    if (!row) {
      if (before) await this.run('BeforeDelete', layout.mapper.hydrate(before.row));
      return decision;
    }
    const unchanged = row === before?.row;
    if (unchanged && !edit?.transientsChanged) return decision;
    const proposed = withManagedFields(layout, before, unchanged ? copyRow(row) : row);
    const hooked = await this.hookAndValidate(decision, layout, before, proposed);
    // If only transients changed, there is a write only if a hook then changed a stored field.
    const skip = unchanged && sameRow(layout.schema.fields, hooked, proposed);
    return skip ? decision : { row: hooked, ttl, source: decision.source };
  }

  /** Runs the after-hooks of a write that has committed. */
  async afterWrite(written: Written): Promise<void> {
    const { layout, before, after } = written;
    const kind = !before ? 'AfterInsert' : after ? 'AfterUpdate' : 'AfterDelete';
    if (!this.hooks[kind] || before?.row === after?.row) return;
    const { mapper } = layout;
    const { row } = (after ?? before)!;
    const args = before && after ? [mapper.hydrate(before.row)] : [];
    try {
      await this.run(kind, mapper.hydrate(row), ...args);
    } catch (cause) {
      throw new AfterHookError(written, kind, cause);
    }
  }

  async afterLoad(entities: readonly (object | null)[]): Promise<void> {
    await Promise.all(entities.flatMap((entity) => (entity ? this.run('AfterLoad', entity) : [])));
  }

  /** Runs the before-hooks and then the validators on `decided`, and gives the row to store. */
  private async hookAndValidate(
    { source, edit, partial, prepared }: Decision,
    layout: Layout,
    before: Stored | null,
    decided: Row,
  ) {
    const { mapper } = layout;
    const { fields } = layout.schema;
    const runsHooks = before ? this.hooks.BeforeUpdate : partial && !prepared;
    // A hook may undo what `@AfterLoad` did to a field, so it sees the field as the caller did.
    const view = runsHooks ? edit?.view : undefined;
    const shown = view ? substitute(fields, decided, view.stored, view.shown) : decided;
    let entity = this.instance(layout, shown, source);
    let row = decided;
    if (runsHooks) {
      if (before) await this.run('BeforeUpdate', entity, mapper.hydrate(before.row));
      else await this.run('BeforeInsert', entity);
      row = mapper.capture(entity, shown);
      if (view) row = substitute(fields, row, shown, decided);
      edit?.onHooked?.(entity, row);
      if (view) entity = this.instance(layout, row, entity);
    }
    // `save` and update functions have taken out the changes of `@AfterLoad` themselves.
    const origin = !edit && this.changedOnLoad(source);
    if (origin) {
      row = undoAfterLoad(layout, origin, row, before?.row);
      entity = this.instance(layout, row, entity);
    }
    if (partial) mapper.checkRequired(row);
    const { schema, transient } = this.model;
    for (const validator of this.validators) await validate(validator, schema, transient, entity);
    return row;
  }

  /** The origin of some input, if it is a loaded entity whose stored fields `@AfterLoad` changed. */
  private changedOnLoad(data: unknown): Origin | undefined {
    const origin = this.hooks.AfterLoad && originIn(this.model, data);
    return origin?.baseline?.shown && origin;
  }

  /** An instance with a row's fields, and the transient properties of what the caller passed. */
  private instance({ mapper }: Layout, row: Row, source: object | undefined): object {
    const entity = mapper.hydrate(row);
    if (source) mapper.copyTransients(source, entity);
    return entity;
  }

  private async run(kind: HookKind, entity: object, ...args: object[]): Promise<void> {
    const methods = entity as Record<string | symbol, (...args: object[]) => unknown>;
    try {
      for (const name of this.hooks[kind] ?? []) await methods[name](...args);
    } catch (error) {
      // Such an error is about a write that the hook made, so an outer `save` must not use it.
      if (error instanceof AfterHookError) error.takeWritten();
      throw error;
    }
  }
}
