import type { Policy } from '../../common/policy';
import { wrongType, type Link } from '../../redis/connection';
import { monotonicNow } from '../../common/timers';
import { CommitQueue } from './commit-queue';
import { Lane } from './lane';
import type { Guard, Outcome, Plan, Queue, Refusal } from './plan';
import { ServerClock, millisecondsOf } from './server-clock';

const LANES: Record<Queue, number> = { records: 4, pages: 1, ordered: 1 };

interface Slot {
  readonly clock: ServerClock;
  readonly queues: Partial<Record<Queue, CommitQueue>>;
}

/** The one way in which anything is written. */
export class Committer {
  private readonly slots = new Map<string, Slot>();
  private readonly anyServer = new ServerClock();

  constructor(
    private readonly link: Link,
    private readonly policy: Policy,
  ) {}

  /** Runs a plan exactly once, or finds why it cannot run. It rejects only for want of Redis. */
  commit(plan: Plan): Promise<Outcome> {
    const { clock, queues } = this.slot(plan.slot);
    const { link, policy } = this;
    return (queues[plan.queue] ??= new CommitQueue(
      () => new Lane(link, plan.slot, clock, policy.replicas),
      LANES[plan.queue],
      policy.timeout,
    )).add(plan);
  }

  /** Commits a plan, and applies the remedies of its refusals. */
  async apply(plan: Plan): Promise<Outcome> {
    const outcome = await this.commit(plan);
    await remedy(outcome.refusals);
    return outcome;
  }

  /** Learns the time from Redis, since the local clock may be far off. A user may lack TIME. */
  async askTime(): Promise<void> {
    const { link } = this;
    const reply = link.watch(
      link.driver.call('time', [], false),
      monotonicNow() + this.policy.connectTimeout,
    );
    await reply.then((time) => this.anyServer.heard(millisecondsOf(time))).catch(() => undefined);
  }

  /** The time on a hashtag's server. A plan that relies on it adds a `clock` guard. */
  now(slot: string): number {
    return this.slot(slot).clock.now();
  }

  /** Call it once no plan is in flight. */
  async close(): Promise<void> {
    const queues = [...this.slots.values()].flatMap((slot) => Object.values(slot.queues));
    await Promise.all(queues.flatMap((queue) => queue.lanes.map((lane) => lane.retire())));
  }

  private slot(name: string): Slot {
    let slot = this.slots.get(name);
    if (!slot)
      this.slots.set(name, (slot = { clock: new ServerClock(this.anyServer), queues: {} }));
    return slot;
  }
}

function keyOf(guard: Guard): string | undefined {
  if (guard.kind === 'room') return guard.container.key;
  return guard.kind === 'test' ? guard.test.read.key : undefined;
}

/** Applies each refusal's remedy in turn. A key of the wrong type has none. */
export async function remedy(refusals: readonly Refusal[]): Promise<void> {
  for (const refusal of refusals) {
    if (refusal.wrongType) throw wrongType(keyOf(refusal.guard));
    await refusal.guard.remedy?.(refusal);
  }
}
