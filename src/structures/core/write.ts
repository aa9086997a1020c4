import { LimitError } from '../../common/errors';
import type { Id } from '../../common/id';
import { commitPlan } from '../../engine/commit-plan';
import { MAX_ARGUMENTS, type Command, type Predicate } from '../../engine/commit/call';
import type { Guard } from '../../engine/commit/guard';
import type { CommitQueueName, Plan } from '../../engine/commit/plan';
import type { Definition } from './definition';
import { Room, type Growth, type Holder } from './room';

/** One atomic change to a structure. It commits by itself, or as part of a transaction's plan. */
export class Write {
  private readonly commands: Command[] = [];
  private readonly rooms: Room[] = [];
  private guard: Guard | undefined;
  private bytes = 0;
  /** Its work, in elements. */
  effort = 0;
  /** The milliseconds to live that it gives its key; null for no deadline. */
  lifetime: number | null | undefined;
  /** The milliseconds to live that it gives its key if that has no deadline. */
  window: number | undefined;
  private frees = false;

  constructor(
    readonly definition: Definition,
    private readonly id: Id | undefined,
    /** The key of its commands, unless they name another. */
    readonly key: string,
    /** Writes that need no order can have several batches in flight. */
    private readonly queue: CommitQueueName = 'ordered',
  ) {}

  /** Guards on a key's type, and on room for what is added. */
  on(holder: Holder, growth: Growth = 0, key = this.key): this {
    this.rooms.push(new Room(this.definition, key, holder, growth));
    return this;
  }

  /** As `on`, for a write whose own condition or guard fails on a key of another type. */
  within(holder: Holder, growth: Growth, key = this.key): this {
    return this.definition.context.policy.strict ? this.on(holder, growth, key) : this;
  }

  /** Gives it a guard that comes before its others. Writes in a batch that share one send it once. */
  provided(guard: Guard): this {
    this.guard = guard;
    return this;
  }

  add(command: Command): this {
    this.commands.push(command);
    for (const arg of command.args ?? []) {
      this.bytes += typeof arg === 'string' || Buffer.isBuffer(arg) ? arg.length : arg.key.length;
    }
    return this;
  }

  /** Runs a command whose reply is not needed. */
  run(name: string, args?: Command['args'], when?: Predicate): this {
    return this.add({ name, key: this.key, args, when });
  }

  /** Runs a command for its reply. */
  ask(name: string, args?: Command['args'], when?: Predicate): this {
    return this.add({ name, key: this.key, args, when, reply: true });
  }

  /** Runs a command with any number of arguments, in as many calls as it takes, for their replies. */
  askEach(name: string, args: readonly (string | Buffer)[], when?: Predicate): this {
    for (let start = 0; start < args.length; start += MAX_ARGUMENTS) {
      this.ask(name, args.slice(start, start + MAX_ARGUMENTS), when);
    }
    const limit = this.definition.context.policy.maxTransactionBytes;
    if (this.bytes > limit) {
      throw new LimitError(
        `A write to ${this.definition.label} has over ${limit} bytes; split it, or raise policy.maxTransactionBytes.`,
      );
    }
    return this.costing(args.length);
  }

  /** Counts work, in elements, against the size of its batch. */
  costing(effort: number): this {
    this.effort += effort;
    return this;
  }

  /** Starts a lifetime, in milliseconds. Null removes the deadline, and undefined keeps it. */
  live(lifetime: number | null | undefined, when?: Predicate): this {
    if (lifetime === undefined) return this;
    this.lifetime = lifetime;
    if (lifetime === null) return this.run('PERSIST', undefined, when);
    return this.run('PEXPIRE', [String(lifetime)], when);
  }

  /** Starts a lifetime only if the key has no deadline. */
  liveIfEndless(lifetime: number): this {
    this.window = lifetime;
    const endless = { read: { name: 'PTTL', key: this.key }, min: -1, max: -1 };
    return this.run('PEXPIRE', [String(lifetime)], endless);
  }

  /** Marks a write that starts with a removal and gives memory back, so a full Redis runs it. */
  freeing(): this {
    this.frees = true;
    return this;
  }

  /** Adds it to a plan. */
  readonly contribute = (plan: Plan): void => {
    if (this.frees) plan.markFreeing();
    else plan.markGrowing();
    if (this.guard) plan.guards.push(this.guard);
    for (const room of this.rooms) room.guard(plan);
    for (const command of this.commands) plan.commands.push(command);
    if (this.id !== undefined) plan.ids.push(this.id);
    plan.bytes += this.bytes;
    plan.effort += this.effort;
  };

  /** Applies it once, and gives the replies. */
  commit(): Promise<readonly unknown[]> {
    const { context, hashtag } = this.definition;
    return commitPlan(context, hashtag, this.contribute, { queue: this.queue });
  }

  /** Commits, and adds up the replies. */
  async count(): Promise<number> {
    let sum = 0;
    for (const reply of await this.commit()) sum += Number(reply);
    return sum;
  }
}
