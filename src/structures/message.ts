import { ConflictError } from '../common/errors';
import type { Rules } from '../common/options';
import type { RawValue } from './core/values';
import { DELAY, type Redelivery } from './queue-redelivery';
import type { MessageDelivery, QueueStorage } from './queue-storage';
import type { StructureTransaction } from './transaction/structure-transaction';

export interface ReleaseOptions {
  /** Seconds until it is delivered again, in place of the queue's backoff. */
  delay?: number | undefined;
}

const RELEASE_RULES: Rules<ReleaseOptions> = { delay: DELAY };

/** A message that a consumer has taken. Unless it is acknowledged in time, it is delivered again. */
export class Message<T> {
  readonly value: T;
  /** How many times it has been delivered, this time included. */
  readonly receiveCount: number;
  /** @internal */
  readonly storage: QueueStorage;
  /** @internal */
  readonly delivery: MessageDelivery;
  private readonly redelivery: Redelivery;
  private readonly raw: RawValue;

  /** @internal */
  constructor(value: T, raw: RawValue, delivery: MessageDelivery, redelivery: Redelivery) {
    this.value = value;
    this.receiveCount = delivery.receiveCount;
    this.raw = raw;
    this.storage = redelivery.storage;
    this.delivery = delivery;
    this.redelivery = redelivery;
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

  /**
   * Gives it back, to come again after the queue's backoff, or to be a dead letter if this was its
   * last delivery. False if it is no longer this consumer's.
   */
  release(options: ReleaseOptions = {}): Promise<boolean> {
    const { definition, id } = this.storage;
    return definition.run('release', id, async () => {
      const { delay } = definition.checkOptions(options, RELEASE_RULES);
      return this.redelivery.release(this.delivery, this.raw, delay);
    });
  }

  /** Keeps it for the queue's `ackWithin` again, or for this many seconds. False if it is too late. */
  renew(seconds?: number): Promise<boolean> {
    const { storage, delivery } = this;
    return storage.definition.run('renew', this.storage.id, async () => {
      const ackWithinMs =
        seconds === undefined ? storage.ackWithinMs : storage.definition.duration('time', seconds);
      return (await storage.buildRenew(delivery, ackWithinMs).commitAndSum()) > 0;
    });
  }
}
