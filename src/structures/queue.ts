import { Plan } from '../commit/plan';
import { nextToken } from '../keys/token';
import type { TypeSpec } from '../schema/decorators';
import type { Id } from '../schema/types';
import { toMilliseconds, type Definition, type Kind } from './core/definition';
import { checkedList, SECONDS, VALUE_RULES, type ValueOptions } from './core/options';
import { Values } from './core/values';
import { Wait, type WaitOptions } from './core/wait';
import type { Watcher } from './core/watcher';
import type { Write } from './core/write';
import { Message } from './message';
import { Line } from './queue-line';

export interface QueueOptions<Type extends TypeSpec = TypeSpec> extends ValueOptions<Type> {
  /** Seconds in which a taken message must be acknowledged, or it returns. The default is 30. */
  ackWithin?: number;
}

export const QUEUE: Kind<QueueOptions> = {
  name: 'queue',
  rules: { ...VALUE_RULES, ackWithin: SECONDS },
  deadlines: ['ttl'],
};

/** Messages for each id, oldest first. Each is delivered until a consumer acknowledges it. */
export class Queue<T> {
  /** @internal */
  readonly definition: Definition<QueueOptions>;
  private readonly watcher: Watcher;
  private readonly values: Values<T>;
  /** Whether the hashtag's clock has been set by the server's. */
  private timed = false;

  /** @internal */
  constructor(definition: Definition<QueueOptions>, watcher: Watcher) {
    this.definition = definition;
    this.watcher = watcher;
    this.values = new Values(definition);
  }

  /** The Redis key of the id's waiting messages. */
  keyOf(id: Id): string {
    return this.definition.keyOf(id);
  }

  /** Adds a message, and gives the number that wait. */
  push(id: Id, value: T): Promise<number> {
    return this.pushMany(id, [value]);
  }

  /** Adds messages in one step, and gives the number that wait. */
  pushMany(id: Id, values: readonly T[]): Promise<number> {
    return this.definition.run(async () =>
      Number((await this.pushing(id, values).commit()).at(-1)),
    );
  }

  /**
   * Takes the oldest message, and by default waits for one without end. It gives `null` at the
   * timeout, or when the store closes.
   */
  take(id: Id, options: WaitOptions = {}): Promise<Message<T> | null> {
    const { definition, watcher } = this;
    return definition.run(async () => {
      const line = new Line(definition, id);
      const wait = new Wait(definition, options, Infinity);
      try {
        if (!this.timed) await this.setClock();
        for (;;) {
          const message = await this.attempt(line);
          if (message) return message;
          if (wait.over() || !(await watcher.pause(line.key, wait))) return null;
        }
      } finally {
        wait.end();
      }
    });
  }

  /** How many messages wait. */
  size(id: Id): Promise<number> {
    const { definition } = this;
    return definition.run(async () => Number(await definition.reads.call('llen', this.keyOf(id))));
  }

  /** How many messages have been taken, and neither acknowledged nor returned. */
  pending(id: Id): Promise<number> {
    const { definition } = this;
    return definition.run(async () =>
      Number(await definition.reads.call('zcard', new Line(definition, id).taken)),
    );
  }

  /** Removes the id's messages, taken ones too, and says whether there were any. */
  delete(id: Id): Promise<boolean> {
    return this.definition.run(() => new Line(this.definition, id).delete());
  }

  /** @internal */
  pushing(id: Id, values: readonly T[]): Write {
    const { definition } = this;
    const raws = checkedList(definition.label, 'values', values).map((v) => this.values.encode(v));
    return new Line(definition, id).pushing(raws);
  }

  private async attempt(line: Line): Promise<Message<T> | null> {
    const hold = toMilliseconds(this.definition.options.ackWithin ?? 30);
    for (;;) {
      const token = nextToken();
      const { raw, due } = await line.take(token, hold);
      if (raw !== null) {
        // The message in hand matters more; the next take meets the overdue ones again.
        if (due.length > 0) await line.giveBack(due, true).catch(() => undefined);
        return new Message(this.values.decode(raw, line.keyOf(token)), line, token, hold);
      }
      if (due.length === 0) return null;
      await line.giveBack(due, true);
    }
  }

  /** Deadlines are in the server's time, which an empty plan brings. */
  private async setClock(): Promise<void> {
    const { context, slot } = this.definition;
    const plan = new Plan(slot, 'ordered');
    plan.frees = true;
    await context.committer.commit(plan);
    this.timed = true;
  }
}
