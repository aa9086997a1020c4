import type { Layout } from '../../records/layout';
import type { Row, Stored } from '../../schema/codec/types';
import type { HookKind } from '../../schema/decorators/hooks';
import { sameRow, substitute } from '../../schema/mapping/merge';
import { copyRow } from '../../schema/mapping/undeclared';
import type { EntityModel, Hooks } from '../../schema/model';
import type { Validator } from '../../schema/validator';
import { originIn, setOrigin, type Origin } from '../repository/origin';
import { withKeptFields, type Decision, type Mutation, type Written } from '../write/mutation';
import { AfterHookError } from './after-hook-error';
import { undoAfterLoad } from './after-load';
import { trackReads } from './read-tracking';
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

  /** Wraps a mutation so that the before-hooks and the validators run on each row that it decides on. */
  screen(mutation: Mutation): Mutation {
    const { hooks } = this;
    const { removes, partial } = mutation;
    const isNeeded = removes
      ? hooks.BeforeDelete
      : partial || hooks.BeforeUpdate || this.validators[0] || this.loadedInput(mutation);
    if (!isNeeded) return mutation;
    const decide = async (before: Stored | null, layout: Layout): Promise<Decision> => {
      const decision = await mutation.decide(before, layout);
      if (decision === undefined || decision === before?.row) {
        if (!before || !mutation.edit?.()?.transientsChanged) return decision;
        // Only transients changed, so write only if a hook then changes a stored field.
        const kept = withKeptFields(layout, before, copyRow(before.row));
        const row = await this.hookAndValidate(mutation, layout, before, kept);
        return sameRow(layout.schema.fields, row, kept) ? decision : row;
      }
      if (decision) {
        return this.hookAndValidate(
          mutation,
          layout,
          before,
          withKeptFields(layout, before, decision),
        );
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

  /** Runs the before-hooks and then the validators on `decided`, and gives the row to store. */
  private async hookAndValidate(
    mutation: Mutation,
    layout: Layout,
    before: Stored | null,
    decided: Row,
  ) {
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
    const origin = this.loadedInput(mutation);
    if (origin) {
      row = undoAfterLoad(layout, origin, row, before?.row);
      entity = this.instance(layout, row, entity);
    }
    if (mutation.partial) mapper.checkRequired(row);
    const { schema, transient } = this.model;
    for (const validator of this.validators) await validate(validator, schema, transient, entity);
    return row;
  }

  /** The origin of some input, if it is a loaded entity whose stored fields `@AfterLoad` changed. */
  private changedOnLoad(data: unknown): Origin | undefined {
    const origin = this.hooks.AfterLoad && originIn(this.model, data);
    return origin?.baseline?.shown && origin;
  }

  /** `changedOnLoad` for a mutation's data. `save` and update functions undo `@AfterLoad` themselves. */
  private loadedInput(mutation: Mutation): Origin | undefined {
    return mutation.edit ? undefined : this.changedOnLoad(mutation.source?.());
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
