import { ValidationError } from '../common/errors';
import type { Id } from '../common/id';
import { toMilliseconds } from '../common/ttl';
import { nextToken } from '../engine/keys/token';
import type { TransactionBuffer } from '../engine/transaction/buffer';
import type { TypeSpec } from '../schema/decorators/fields';
import type { Definition, StructureKind } from './core/definition';
import { checkedList, SECONDS, VALUE_RULES, type ValueOptions } from './core/options';
import { StructureCodec } from './core/values';
import { Wait, WAIT_RULES, type WaitOptions } from './core/wait';
import type { Watcher } from './core/watcher';
import type { StructureWrite } from './core/write';
import { Message } from './message';
import { QueueStorage } from './queue-storage';
import type { StructureTransaction } from './transaction/structure-transaction';
import { StructureView } from './transaction/view';

export interface QueueOptions<Type extends TypeSpec = TypeSpec> extends ValueOptions<Type> {
  /** Seconds in which a taken message must be acknowledged, or it returns. The default is 30. */
  ackWithin?: number | undefined;
}

export const QUEUE: StructureKind<QueueOptions> = {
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
  private readonly codec: StructureCodec<T>;
  /** Whether the server's clock has been read for this hashtag. */
  private clockSynced = false;
  /** The storage of the id that was used last. Concurrent takes on one id share its guard. */
  private storage: QueueStorage | undefined;

  /** @internal */
  constructor(definition: Definition<QueueOptions>, watcher: Watcher) {
    this.definition = definition;
    this.watcher = watcher;
    this.codec = new StructureCodec(definition);
  }

  /** The Redis key of the id's waiting messages. */
  keyOf(id: Id): string {
    return this.definition.keyOf(id);
  }

  /** Adds a message, and gives the number that wait. */
  push(id: Id, value: T): Promise<number> {
    return this.definition.write('push', id, (tx) => this.append(id, [value], tx));
  }

  /** Adds messages in one step, and gives the number that wait. */
  pushMany(id: Id, values: readonly T[]): Promise<number> {
    return this.definition.write('pushMany', id, (tx) => this.append(id, values, tx));
  }

  /**
   * Takes the oldest message, and by default waits for one without end. It gives `null` at the
   * timeout, or when the store closes.
   */
  take(id: Id, options: WaitOptions = {}): Promise<Message<T> | null> {
    const { definition, watcher } = this;
    return definition.run('take', id, async () => {
      const storage = this.storageOf(id);
      const ackWithinMs = toMilliseconds(definition.options.ackWithin ?? 30);
      const { timeout = Infinity, signal } = definition.checkOptions(options, WAIT_RULES);
      const wait = new Wait(definition.context, timeout, signal);
      try {
        if (!this.clockSynced) await this.syncClock();
        for (;;) {
          const delivery = storage.delivery(risingToken());
          const raw = await storage.take(delivery, ackWithinMs);
          if (raw !== null) {
            if (!wait.cancelled) {
              return new Message(
                this.codec.decode(raw, delivery.key),
                storage,
                delivery,
                ackWithinMs,
              );
            }
            await storage.requeue([delivery]).catch(() => undefined); // the message returns by itself when due
          }
          if (wait.over() || !(await watcher.pause(storage.key, wait))) return null;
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
      Number(await definition.reads.call('zcard', this.storageOf(id).taken)),
    );
  }

  /** Removes the id's messages, taken ones too, and says whether there were any. */
  delete(id: Id): Promise<boolean> {
    return this.definition.writeOutsideTransaction('delete', id, () => this.storageOf(id).delete());
  }

  /** @internal */
  joinTransaction(buffer: TransactionBuffer): JoinedQueue<T> {
    return new JoinedQueue(this, buffer);
  }

  /** @internal */
  buildPush(id: Id, values: readonly T[], tx?: StructureTransaction): StructureWrite {
    const { definition } = this;
    const raws = checkedList(definition.label, 'values', values).map((v) => this.codec.encode(v));
    const write = this.storageOf(id).buildPush(raws);
    tx?.write(write, { pushed: tx.stateOf(write.key).pushed.concat(raws) });
    return write;
  }

  private async append(id: Id, values: readonly T[], tx?: StructureTransaction): Promise<number> {
    const write = this.buildPush(id, values, tx);
    if (!tx) return Number((await write.commit()).at(-1));
    // A guard on the size would make every two transactions that push conflict.
    const waiting = Number(await this.definition.reads.call('llen', write.key));
    return waiting + tx.stateOf(write.key).pushed.length;
  }

  private storageOf(id: Id): QueueStorage {
    if (!this.storage || this.storage.id !== id)
      this.storage = new QueueStorage(this.definition, id);
    return this.storage;
  }

  /** Reads the server's clock, in which the due times of messages are given. */
  private async syncClock(): Promise<void> {
    const { context, hashtag } = this.definition;
    await context.committer.syncClock(hashtag);
    this.clockSynced = true;
  }
}

/** A queue in a transaction. */
export class JoinedQueue<T> extends StructureView<Queue<T>> {
  push(id: Id, value: T): Promise<void> {
    return this.run('push', id, (tx) => void this.structure.buildPush(id, [value], tx));
  }

  pushMany(id: Id, values: readonly T[]): Promise<void> {
    return this.run('pushMany', id, (tx) => void this.structure.buildPush(id, values, tx));
  }

  /** Acknowledges with the commit, which is a `ConflictError` if the message has returned. */
  ack(message: Message<T>): Promise<void> {
    if (!(message instanceof Message)) {
      const entity = this.structure.definition.label;
      const text = `ack on ${entity} needs a message that take gave; check it for null first.`;
      return Promise.reject(new ValidationError(text, { entity }));
    }
    return this.run('ack', message.storage.id, (tx) => message.ackIn(tx), message.storage);
  }
}
