import { CurrentTenant, type CurrentScope } from '../../common/current-tenant';
import { SchemaError, ValidationError } from '../../common/errors';
import type { Context } from '../../engine/context';
import { RecordCaches } from '../../records/cache/caches';
import { Table } from '../../records/table';
import type { EntityModel } from '../../schema/model';
import type { Class } from '../../schema/types';
import { isValidator, VALIDATOR, type Validator } from '../../schema/validator';
import { Lifecycle } from '../hooks/lifecycle';
import { RelatedTables } from '../relations/related-tables';
import { linkRelations } from '../relations/relations';
import { DeleteRules } from '../relations/rules';
import { askScope, NO_SCOPE, type CallScope } from './call-scope';
import { DirectSession } from './direct-session';
import { EntityRuntime, type SharedRuntime } from './runtime';

/** The options of a store that concern its entities. */
export interface EntitiesOptions {
  /** The classes marked `@Entity` that the store keeps. */
  entities?: readonly Class[];
  /** Checks every entity before each write, as class-validator's `validate` does. */
  validate?: Validator;
  /** Shows ids in the messages of node:diagnostics_channel. */
  traceIds?: boolean;
  /** Gives the tenant for each call on `store.repository`, such as that of the current request. */
  currentScope?: CurrentScope;
}

/** The direct session of each entity of one store. */
export class Sessions {
  /** The tables of the classes that the store was opened with. */
  readonly tables: readonly Table[];
  /** Finds any stored entity's table by its name. */
  readonly related: RelatedTables;
  readonly caches: RecordCaches;
  readonly currentTenant: CurrentTenant;
  private readonly shared: SharedRuntime;
  private readonly byTable = new Map<Table, DirectSession>();

  constructor(
    context: Context,
    models: readonly EntityModel[],
    readonly options: EntitiesOptions,
  ) {
    const { validate, traceIds = false } = options;
    if (validate !== undefined && !isValidator(validate)) {
      throw new ValidationError(`validate must be ${VALIDATOR}.`);
    }
    const tables = (this.tables = models.map((model) => new Table(context, model.schema, model)));
    const includables = linkRelations(tables);
    this.related = new RelatedTables(context, tables);
    this.caches = new RecordCaches(context);
    const currentTenant = new CurrentTenant(options.currentScope, context.policy);
    this.currentTenant = currentTenant;
    this.shared = {
      traceIds,
      currentTenant,
      caches: this.caches,
      rules: new DeleteRules(this.related),
    };
    for (const table of tables) {
      const lifecycle = Lifecycle.of(table.model!, validate);
      this.add(new EntityRuntime(table, this.shared, lifecycle, includables.get(table)));
    }
  }

  of(target: Class): DirectSession {
    const table = this.tables.find(({ model }) => model!.target === target);
    if (table) return this.ofTable(table);
    const name = typeof target === 'function' ? target.name : 'That';
    if (this.tables.some(({ model }) => model!.target.name === name)) {
      throw new SchemaError(
        `This store was opened with another class named ${name}. If a hot reload has evaluated its module again, close the store and open one with the new class; otherwise import the class that \`entities\` lists.`,
      );
    }
    throw new SchemaError(`${name} is not an entity of this store; list it in \`entities\`.`);
  }

  /** What gives an entity's session for each call: in a scope, or else in the current one. */
  sourceOf(target: Class, scope?: CallScope): () => DirectSession {
    const session = this.of(target);
    const { currentScope } = this.options;
    const { scoped, includable, table } = session.runtime;
    const mayReachTenants = scoped || includable.size > 0 || !!table.declared.referencedBy;
    if (scope || !currentScope || !mayReachTenants) {
      const fixed = session.in(scope ?? NO_SCOPE);
      return () => fixed;
    }
    return () => session.in(askScope(this.currentTenant));
  }

  /** A stored delete rule may lead to a table that has no class here, and so no session yet. */
  private readonly ofTable = (table: Table): DirectSession =>
    this.byTable.get(table) ?? this.add(new EntityRuntime(table, this.shared));

  private add(runtime: EntityRuntime): DirectSession {
    const session = new DirectSession(runtime, this.ofTable);
    this.byTable.set(runtime.table, session);
    return session;
  }
}
