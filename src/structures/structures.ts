import type { Context } from '../context';

/** The typed structures of a store. */
export class Structures {
  /** @internal */
  readonly context: Context;

  /** @internal */
  constructor(context: Context) {
    this.context = context;
  }
}
