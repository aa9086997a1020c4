import { ValidationError } from '../common/errors';
import type { Id } from '../common/id';
import { toMilliseconds } from '../common/ttl';
import type { TransactionBuffer } from '../engine/transaction/buffer';
import type { TypeSpec } from '../schema/decorators/fields';
import type { StructureKind } from './core/declaration';
import type { Definition } from './core/definition';
import { checkedList, SECONDS, VALUE_RULES, type ValueOptions } from './core/options';
import { valueCodecOf, type StructureCodec } from './core/values';
import { Wait, WAIT_RULES, type WaitOptions } from './core/wait';
import type { Watcher } from './core/watcher';
import type { StructureWrite } from './core/write';
import { Message } from './message';
import { DeadLetters, type DeadLetter, type DeadLetterPageOptions } from './queue-dead-letters';
import { Redelivery, REDELIVERY_RULES, type RedeliveryOptions } from './queue-redelivery';
import { QueueStorage } from './queue-storage';
import type { StructureTransaction } from './transaction/structure-transaction';
import { StructureView } from './transaction/view';

export interface QueueOptions<Type extends TypeSpec = TypeSpec>
  extends ValueOptions<Type>, RedeliveryOptions {
  /** Seconds in which a taken message must be acknowledged, or it returns. The default is 30. */
  ackWithin?: number | undefined;
}

export const QUEUE: StructureKind<QueueOptions> = {
  name: 'queue',
  rules: { ...VALUE_RULES, ...REDELIVERY_RULES, ackWithin: SECONDS },
  deadlines: ['ttl'],
};

/** The watcher would wake a take at once while messages are ready, so one with no room polls. */
const CROWDED_POLL_MS = 250;

/**
 * Messages for each id, oldest first. Each is delivered until a consumer acknowledges it, or until
 * it has failed so often that it is kept as a dead letter.
 */
export class Queue<T> {
  /** @internal */
  readonly definition: Definition<QueueOptions>;
  private readonly watcher: Watcher;
  private readonly codec: StructureCodec<T>;
  /** That of the id that was used last, by any tenant. Concurrent takes on one id share its guard. */
  private readonly last: { redelivery?: Redelivery };

  /** @internal */
  constructor(definition: Definition<QueueOptions>, watcher: Watcher) {
    this.definition = definition;
    this.watcher = watcher;
    this.codec = valueCodecOf(definition);
    this.last = definition.declaration.shared('last', () => ({}));
  }

  /** The Redis key of the id's waiting messages. */
  keyOf(id: Id): string {
    return this.definition.keyOf(id);
  }

  /** Adds a message, and gives the number that are ready to be taken. */
  push(id: Id, value: T): Promise<number> {
    return this.definition.write('push', id, (tx) => this.append(id, [value], tx));
  }

  /** Adds messages in one step, and gives the number that are ready to be taken. */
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
      const redelivery = this.redeliveryOf(id);
      const { storage } = redelivery;
      const { timeout = Infinity, signal } = definition.checkOptions(options, WAIT_RULES);
      const wait = new Wait(definition.context, timeout, signal);
      try {
        for (;;) {
          const taken = await storage.take(redelivery.returnDue);
          if (taken === 'crowded') {
            if (wait.over() || !(await wait.pause(CROWDED_POLL_MS))) return null;
            continue;
          }
          if (taken) {
            const { raw, delivery } = taken;
            if (!wait.cancelled) {
              return new Message(this.codec.decode(raw, delivery.key), raw, delivery, redelivery);
            }
            await redelivery.undoTake(delivery, raw).catch(() => undefined); // the message returns by itself when due
          }
          if (wait.over() || !(await watcher.pause(storage.key, wait))) return null;
        }
      } finally {
        wait.end();
      }
    });
  }

  /** How many messages wait, delayed ones included. */
  size(id: Id): Promise<number> {
    return this.definition.run('size', id, async () => (await this.storageOf(id).counts()).waiting);
  }

  /** How many messages have been taken, and neither acknowledged nor returned. */
  pending(id: Id): Promise<number> {
    return this.definition.run(
      'pending',
      id,
      async () => (await this.storageOf(id).counts()).taken,
    );
  }

  /** A page of the messages that failed too often, oldest first. */
  deadLetters(id: Id, options: DeadLetterPageOptions = {}): Promise<DeadLetter<T>[]> {
    return this.definition.run('deadLetters', id, async () =>
      this.deadLettersOf(id).page(options, this.codec),
    );
  }

  countDeadLetters(id: Id): Promise<number> {
    return this.definition.run('countDeadLetters', id, async () => this.deadLettersOf(id).count());
  }

  /**
   * Sends these dead letters again, or all of them, as new messages at the back of the queue. It
   * gives the number sent.
   */
  redrive(id: Id, letterIds?: readonly string[]): Promise<number> {
    return this.definition.writeOutsideTransaction('redrive', id, async () =>
      this.deadLettersOf(id).redrive(letterIds),
    );
  }

  /** Removes these dead letters, or all of them, and gives the number removed. */
  removeDeadLetters(id: Id, letterIds?: readonly string[]): Promise<number> {
    return this.definition.writeOutsideTransaction('removeDeadLetters', id, async () =>
      this.deadLettersOf(id).remove(letterIds),
    );
  }

  /** Removes the id's messages, whatever their state, and says whether there were any. */
  delete(id: Id): Promise<boolean> {
    return this.definition.writeOutsideTransaction('delete', id, async () => {
      const removed = await this.storageOf(id).delete();
      return removed + (await this.deadLettersOf(id).remove()) > 0;
    });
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

  private redeliveryOf(id: Id): Redelivery {
    const { definition, last } = this;
    const known = last.redelivery;
    if (known?.storage.key === definition.keyOf(id) && known.storage.id === id) return known;
    const ackWithinMs = toMilliseconds(definition.options.ackWithin ?? 30);
    const storage = new QueueStorage(definition, id, ackWithinMs);
    return (last.redelivery = new Redelivery(storage, definition.options, this.watcher));
  }

  private storageOf(id: Id): QueueStorage {
    return this.redeliveryOf(id).storage;
  }

  private deadLettersOf(id: Id): DeadLetters {
    return new DeadLetters(this.storageOf(id));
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
