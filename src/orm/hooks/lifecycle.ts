import type { Layout } from '../../records/layout';
import type { Row, Stored } from '../../schema/codec/types';
import type { HookKind } from '../../schema/decorators/hooks';
import { sameRow, substitute } from '../../schema/mapping/merge';
import { copyRow } from '../../schema/mapping/undeclared';
import type { EntityModel, Hooks } from '../../schema/model';
import type { Validator } from '../../schema/validator';
import { withKeptFields, type Decision, type Mutation, type Written } from '../write/mutation';
import { AfterHookError } from './after-hook-error';
import { validate } from './validation';

/** An entity's hooks and validators. An entity with neither has no lifecycle. */
export class Lifecycle {
  readonly hooks: Hooks;
  /** Whether a hook may change what is stored, and so fill in a required field. */
  readonly edits: boolean;

  private constructor(
    private readonly model: EntityModel,
    private readonly validators: readonly Validator[],
  ) {
    this.hooks = model.hooks ?? {};
    this.edits = Boolean(this.hooks.BeforeInsert ?? this.hooks.BeforeUpdate);
  }

  static of(model: EntityModel, shared: Validator | undefined): Lifecycle | undefined {
    const validators = [shared, model.validator].filter((one) => one !== undefined);
    const unused = validators.length === 0 && Object.keys(model.hooks ?? {}).length === 0;
    return unused ? undefined : new Lifecycle(model, validators);
  }

  /** The instance to insert for a row of `data`. Its hooks run this early so that they can set the id. */
  async beforeInsert(layout: Layout, row: Row, data: object): Promise<object> {
    const entity = this.instance(layout, row, data);
    await this.run('BeforeInsert', entity);
    return entity;
  }

  /** A mutation that puts each of its decisions to the before-hooks and the validators. */
  screen(mutation: Mutation): Mutation {
    const { hooks } = this;
    const { removes, partial } = mutation;
    if (!(removes ? hooks.BeforeDelete : partial || hooks.BeforeUpdate || this.validators[0])) {
      return mutation;
    }
    const decide = async (before: Stored | null, layout: Layout): Promise<Decision> => {
      const decision = await mutation.decide(before, layout);
      if (decision === undefined || decision === before?.row) {
        if (!before || !mutation.edit?.()?.transientsChanged) return decision;
        // The change is worth a write only if a hook makes something stored of it.
        const kept = withKeptFields(layout, before, copyRow(before.row));
        const row = await this.screenRow(mutation, layout, before, kept);
        return sameRow(layout.schema.fields, row, kept) ? decision : row;
      }
      if (decision) {
        return this.screenRow(mutation, layout, before, withKeptFields(layout, before, decision));
      }
      if (before) await this.run('BeforeDelete', layout.mapper.hydrate(before.row));
      return null;
    };
    return {
      ...mutation,
      combinable: false,
      decide,
      get ttl() {
        return mutation.ttl;
      },
    };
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

  /** The row that the before-hooks make of `decided`, once the validators have accepted it. */
  private async screenRow(mutation: Mutation, layout: Layout, before: Stored | null, decided: Row) {
    const { mapper } = layout;
    const { fields } = layout.schema;
    const edit = mutation.edit?.();
    const runsHooks = before ? this.hooks.BeforeUpdate : mutation.partial && !mutation.prepared;
    // A hook may undo what `@AfterLoad` did to a field, so it sees the field as the caller did.
    const view = runsHooks ? edit?.view : undefined;
    const shown = view ? substitute(fields, decided, view.stored, view.shown) : decided;
    let entity = this.instance(layout, shown, mutation.source?.());
    let row = decided;
    if (runsHooks) {
      if (before) await this.run('BeforeUpdate', entity, mapper.hydrate(before.row));
      else await this.run('BeforeInsert', entity);
      row = mapper.capture(entity, shown);
      if (view) row = substitute(fields, row, shown, decided);
      edit?.onHooked?.(entity, row);
      if (view) entity = this.instance(layout, row, entity);
    }
    if (mutation.partial) mapper.checkRequired(row);
    const { schema, transient } = this.model;
    for (const validator of this.validators) await validate(validator, schema, transient, entity);
    return row;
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
      if (error instanceof AfterHookError) error.takeWritten(); // it is of a write that the hook made
      throw error;
    }
  }
}
