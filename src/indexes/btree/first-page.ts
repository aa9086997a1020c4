import type { Command } from '../../engine/commit/call';
import { predicateGuard, type Container, type Guard } from '../../engine/commit/guard';
import type { Plan } from '../../engine/commit/plan';
import type { Directory } from './directory';
import type { PageMaintainer } from './page-maintainer';
import { firstLeafCommands } from './page-plans';

/**
 * Writes to an index that has no pages. The write's own plan creates the first leaf, so a refused
 * write leaves no key behind. Concurrent plans use the same leaf, so they can share a batch.
 */
export class FirstPage {
  /** Whether the leaf may have been created, in which case its id must not be reused. */
  used = false;
  private readonly stillEmpty: Guard;
  private readonly commands: Command[];
  private readonly container: Container;
  private readonly entered = new WeakMap<Plan, 'guarded' | 'creating'>();

  constructor(
    private readonly directory: Directory,
    private readonly maintainer: PageMaintainer,
  ) {
    const { root } = directory;
    const leaf = root.newChild('', 0);
    const noPages = { read: { name: 'ZCARD', key: root.key }, min: 0, max: 0 };
    this.stillEmpty = predicateGuard(noPages, () => this.reread());
    this.commands = firstLeafCommands(leaf);
    const resized = (size: number) => {
      this.used = true;
      directory.empty = false;
      root.children = [leaf];
      leaf.resized(size);
    };
    this.container = { key: leaf.key, sizeCommand: leaf.sizeCommand, min: 0, resized };
  }

  change(plan: Plan, member: string, growth: 1 | -1): void {
    const state = this.entered.get(plan);
    if (!state) plan.guards.push(this.stillEmpty);
    if (growth < 0) return void this.entered.set(plan, state ?? 'guarded');
    if (state !== 'creating') {
      this.entered.set(plan, 'creating');
      plan.commands.push(...this.commands);
      // The leaf's empty sentinel member counts towards its size too.
      plan.guards.push({
        kind: 'capacity',
        container: this.container,
        growth,
        onFailure: this.grow,
      });
    }
    plan.guards.push({
      kind: 'capacity',
      container: this.container,
      growth,
      member,
      onFailure: this.grow,
    });
  }

  /** A write too large for one leaf first creates an empty leaf, which its retry can split. */
  private readonly grow = async (): Promise<void> => {
    if (!this.directory.empty) return;
    await this.maintainer.create();
    await this.reread();
  };

  private async reread(): Promise<void> {
    this.used = true;
    await this.directory.read(this.directory.root);
  }
}
