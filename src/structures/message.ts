import { ConflictError } from '../common/errors';
import type { MessageDelivery, QueueStorage } from './queue-storage';
import type { StructureTransaction } from './transaction/structure-transaction';

/** A message that a consumer has taken. Unless it is acknowledged in time, it returns to its queue. */
export class Message<T> {
  readonly value: T;
  /** @internal */
  readonly storage: QueueStorage;
  /** @internal */
  readonly delivery: MessageDelivery;
  private readonly ackWithinMs: number;

  /** @internal */
  constructor(value: T, storage: QueueStorage, delivery: MessageDelivery, ackWithinMs: number) {
    this.value = value;
    this.storage = storage;
    this.delivery = delivery;
    this.ackWithinMs = ackWithinMs;
  }

  /**
   * Removes it for good. False if it is no longer this consumer's, so another may get it.
   * Inside a transaction, the commit is then a `ConflictError`.
   */
  ack(): Promise<boolean> {
    const { storage, delivery } = this;
    return storage.definition.write('ack', storage.id, async (tx) => {
      if (!tx) return (await storage.buildRemove([delivery]).commitAndSum()) > 0;
      const acknowledged = tx.stateOf(storage.taken).fields.get(delivery.token) !== undefined;
      this.ackIn(tx);
      return !acknowledged;
    });
  }

  /** @internal Acknowledges with a commit, which is a `ConflictError` if the message has returned. */
  ackIn(tx: StructureTransaction): void {
    const { storage, delivery } = this;
    const entity = storage.definition.label;
    tx.require(storage.held(delivery), () => {
      const text = `A message of ${entity} is no longer this consumer's; raise ackWithin, or renew it in time.`;
      throw new ConflictError(text, { entity, id: storage.id });
    });
    tx.put(storage.buildRemove([delivery]), [delivery.token], null);
  }

  /** Puts it back at the front of its queue now. False if it is no longer this consumer's. */
  release(): Promise<boolean> {
    return this.storage.definition.run('release', this.storage.id, () =>
      this.storage.requeue([this.delivery]),
    );
  }

  /** Keeps it for the queue's `ackWithin` again, or for this many seconds. False if it is too late. */
  renew(seconds?: number): Promise<boolean> {
    const { storage, delivery } = this;
    return storage.definition.run('renew', this.storage.id, async () => {
      const ackWithinMs =
        seconds === undefined ? this.ackWithinMs : storage.definition.duration('time', seconds);
      return (await storage.buildRenew(delivery, ackWithinMs).commitAndSum()) > 0;
    });
  }
}
