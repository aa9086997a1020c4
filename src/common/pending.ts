/**
 * Something that waits in a queue, with the two ends of its caller's promise. It is a class because
 * V8 may decide to put an object literal straight into its old generation, where each one would keep
 * a whole finished operation alive until the next full collection.
 */
export class Pending<Item, Result> {
  constructor(
    readonly item: Item,
    readonly resolve: (result: Result | Promise<Result>) => void,
    readonly reject: (error: unknown) => void,
  ) {}
}
