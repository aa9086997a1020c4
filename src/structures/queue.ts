import type { Id } from '../common/id';
import { toMilliseconds } from '../common/ttl';
import { nextToken } from '../engine/keys/token';
import type { TypeSpec } from '../schema/decorators/fields';
import type { Definition, Kind } from './core/definition';
import { checkedList, SECONDS, VALUE_RULES, type ValueOptions } from './core/options';
import { Values } from './core/values';
import { Wait, type WaitOptions } from './core/wait';
import type { Watcher } from './core/watcher';
import type { Write } from './core/write';
import { Message } from './message';
import { Line } from './queue-line';
import type { Ledger } from './transaction/ledger';

export interface QueueOptions<Type extends TypeSpec = TypeSpec> extends ValueOptions<Type> {
  /** Seconds in which a taken message must be acknowledged, or it returns. The default is 30. */
  ackWithin?: number | undefined;
}

export const QUEUE: Kind<QueueOptions> = {
  name: 'queue',
  rules: { ...VALUE_RULES, ackWithin: SECONDS },
  deadlines: ['ttl'],
};

let takes = 0;

/** Messages that are due in the same millisecond return in the order of their tokens. */
function risingToken(): string {
  return `${1e6 + (takes++ % 1e6)}${nextToken()}`;
}

/** Messages for each id, oldest first. Each is delivered until a consumer acknowledges it. */
export class Queue<T> {
  /** @internal */
  readonly definition: Definition<QueueOptions>;
  private readonly watcher: Watcher;
  private readonly values: Values<T>;
  /** Whether the hashtag's clock has been set by the server's. */
  private timed = false;
  /** The line that was used last, which the next call most likely wants too. */
  private line: Line | undefined;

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
    return this.definition.write('push', id, (ledger) => this.append(id, [value], ledger));
  }

  /** Adds messages in one step, and gives the number that wait. */
  pushMany(id: Id, values: readonly T[]): Promise<number> {
    return this.definition.write('pushMany', id, (ledger) => this.append(id, values, ledger));
  }

  /**
   * Takes the oldest message, and by default waits for one without end. It gives `null` at the
   * timeout, or when the store closes.
   */
  take(id: Id, options: WaitOptions = {}): Promise<Message<T> | null> {
    const { definition, watcher } = this;
    return definition.run('take', id, async () => {
      const line = this.lineOf(id);
      const hold = toMilliseconds(definition.options.ackWithin ?? 30);
      const wait = new Wait(definition, options, Infinity);
      try {
        if (!this.timed) await this.setClock();
        for (;;) {
          const ticket = line.ticket(risingToken());
          const raw = await line.take(ticket, hold);
          if (raw !== null) {
            if (!wait.cancelled) {
              return new Message(this.values.decode(raw, ticket.key), line, ticket, hold);
            }
            await line.giveBack([ticket]).catch(() => undefined); // it returns by itself when due
          }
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
    return definition.run('size', id, async () =>
      Number(await definition.reads.call('llen', this.keyOf(id))),
    );
  }

  /** How many messages have been taken, and neither acknowledged nor returned. */
  pending(id: Id): Promise<number> {
    const { definition } = this;
    return definition.run('pending', id, async () =>
      Number(await definition.reads.call('zcard', this.lineOf(id).taken)),
    );
  }

  /** Removes the id's messages, taken ones too, and says whether there were any. */
  delete(id: Id): Promise<boolean> {
    return this.definition.writeAlone('delete', id, () => this.lineOf(id).delete());
  }

  /** @internal */
  pushing(id: Id, values: readonly T[], ledger?: Ledger): Write {
    const { definition } = this;
    const raws = checkedList(definition.label, 'values', values).map((v) => this.values.encode(v));
    const write = this.lineOf(id).pushing(raws);
    ledger?.write(write, { pushed: ledger.stateOf(write.key).pushed.concat(raws) });
    return write;
  }

  private async append(id: Id, values: readonly T[], ledger?: Ledger): Promise<number> {
    const write = this.pushing(id, values, ledger);
    if (!ledger) return Number((await write.commit()).at(-1));
    // A guard on the size would make every two transactions that push conflict.
    const waiting = Number(await this.definition.reads.call('llen', write.key));
    return waiting + ledger.stateOf(write.key).pushed.length;
  }

  private lineOf(id: Id): Line {
    if (!this.line || this.line.id !== id) this.line = new Line(this.definition, id);
    return this.line;
  }

  /** Deadlines are in the server's time, which an empty plan brings. */
  private async setClock(): Promise<void> {
    const { context, hashtag } = this.definition;
    await context.committer.syncClock(hashtag);
    this.timed = true;
  }
}
