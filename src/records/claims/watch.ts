/**
 * A record and its claim may be on different shards, and one shard can lose writes by itself. So a
 * partitioned entity takes a claim, or believes a lookup, only on a primary that its marker names.
 */
import { ConnectionError } from '../../common/errors';
import { endsWithin, monotonicNow } from '../../common/timers';
import { predicateGuard, type Guard } from '../../engine/commit/guard';
import { readAt, type Location } from '../../engine/commit/location';
import type { Context } from '../../engine/context';
import { markerKey } from '../../engine/keys/claim-keys';
import { plainRead } from '../../engine/read/reader';
import { isPaused } from '../catalog/conversion';
import type { Layout } from '../layout';
import type { Partition } from '../partition';
import { probe, readPrimary, type Probe } from './marker';

/** How long calls wait for news of the other partitions, whose shards may be down. */
const SURVEY_WAIT_MS = 250;

/**
 * Repairs an entity's claims if they need it, and gives a probe of each partition from when they
 * were whole. `previous` gives the last such probe of a partition, and `onProgress` is called for
 * each sign that a repair is going on.
 */
export type Recover = (
  layout: Layout,
  previous: (partition: Partition) => Probe | undefined,
  onProgress: () => void,
) => Promise<Probe[]>;

/** A partition as it was when the claims were whole. */
interface Trusted extends Probe {
  readonly key: string;
  /** They fail on another primary even if the client follows a redirect or resends by itself. */
  readonly guards: readonly Guard[];
}

/** The watch over a layout's claims. Those in the partition of their records need none. */
export function watchOf(layout: Layout): ClaimWatch | undefined {
  if (!layout.hasRemoteClaims || isPaused(layout.entry.conversion)) return undefined;
  return layout.owner?.claimWatch;
}

/** Notices, for one table, that a partition's primary or marker has changed. */
export class ClaimWatch {
  /** By hashtag, so that a new layout need not look again. */
  private readonly trusted = new Map<string, Trusted>();
  /** The trusted partitions that a guard or a read has since found changed. */
  private readonly doubted = new WeakSet<Trusted>();
  private readonly checks = new Map<string, Promise<void>>();
  /** The driver's generation when the last survey began. */
  private generation: unknown;
  private survey: { readonly done: Promise<unknown>; readonly waitUntil: number } | undefined;
  private recovery: Promise<void> | undefined;
  /** When a repair last made progress. */
  private progressAt = -Infinity;
  private closing = false;

  constructor(
    private readonly context: Context,
    private readonly recover: Recover,
  ) {
    context.beforeClose.add(() => (this.closing = true));
  }

  /** Whether a partition's claims can be used without `confirm`. */
  isCurrent(partition: Partition): boolean {
    if (this.recovery || this.generation !== this.context.connection.driver.generation()) {
      return false;
    }
    return !(this.survey && monotonicNow() < this.survey.waitUntil) && this.isTrusted(partition);
  }

  /** Whether a partition is on the connection on which it was found whole. */
  isTrusted(partition: Partition): boolean {
    const trusted = this.trusted.get(partition.hashtag);
    if (!trusted || this.doubted.has(trusted)) return false;
    return trusted.connection === trusted.route();
  }

  /** The guards of a plan that takes a claim in a partition that has been confirmed. */
  guards(partition: Partition): readonly Guard[] {
    return this.trusted.get(partition.hashtag)!.guards;
  }

  /**
   * Waits until the claims in a partition are whole. The timeout starts again whenever a repair makes
   * progress, unless the store is closing. A repair goes on if the wait times out.
   */
  async confirm(layout: Layout, partition: Partition): Promise<void> {
    const { timeout } = this.context.policy;
    const trust = this.awaitTrust(layout, partition);
    for (let left = timeout; left > 0; left = this.progressAt + timeout - monotonicNow()) {
      if (await endsWithin(trust, left)) return;
      if (this.closing) break;
    }
    throw new ConnectionError(
      this.recovery
        ? `The unique values of ${layout.schema.name} were still being repaired, after a change of primary, when policy.timeout passed; try again.`
        : 'Redis did not answer a read: it was out of reach until policy.timeout passed.',
    );
  }

  /** The text of a claim, from a partition whose claims are whole. */
  async read(layout: Layout, partition: Partition, location: Location): Promise<Buffer | null> {
    const { reader, hashtag } = partition;
    for (;;) {
      if (!this.isCurrent(partition)) await this.confirm(layout, partition);
      const trusted = this.trusted.get(hashtag)!;
      const { key } = trusted;
      // MGET would take a second read to tell an absent claim from a key of another type.
      const reads = [location, { key }].map(readAt).map(plainRead);
      const [text, marker] = (await reader.binary(reads)) as (Buffer | null)[];
      if (marker?.toString() !== trusted.text) this.doubted.add(trusted);
      else if (trusted.connection === trusted.route()) return text;
    }
  }

  /** Looks at every partition, and waits for any repair however long it takes. */
  confirmAll(layout: Layout): Promise<void> {
    return (this.recovery ??= this.runRecovery(layout).finally(() => (this.recovery = undefined)));
  }

  /** Resolves once no repair is running. */
  async idle(): Promise<void> {
    await this.recovery?.catch(() => undefined);
  }

  private async awaitTrust(layout: Layout, partition: Partition): Promise<void> {
    // A record that went back in another partition may have a value whose claim belongs here.
    const { done, waitUntil } = (this.survey ??= this.startSurvey(layout));
    const wait = waitUntil - monotonicNow();
    if (wait > 0) await endsWithin(done, wait);
    while (this.recovery || !this.isTrusted(partition)) {
      await (this.recovery ?? this.recheck(layout, partition));
    }
  }

  private startSurvey(layout: Layout) {
    this.generation = this.context.connection.driver.generation();
    const changed = layout.partitions.all.filter((partition) => !this.isTrusted(partition));
    const rechecks = changed.map((partition) => this.recheck(layout, partition));
    const done = Promise.allSettled(rechecks).then((results) => {
      this.survey = undefined;
      // The next call tries again for a shard that did not answer.
      if (results.some(({ status }) => status === 'rejected')) this.generation = undefined;
    });
    return { done, waitUntil: monotonicNow() + SURVEY_WAIT_MS };
  }

  /** The callers that wait for one partition share a check. */
  private recheck(layout: Layout, partition: Partition): Promise<void> {
    const { hashtag } = partition;
    let check = this.checks.get(hashtag);
    if (!check) {
      check = this.check(layout, partition).finally(() => this.checks.delete(hashtag));
      this.checks.set(hashtag, check);
    }
    return check;
  }

  /** One read, if only the connection is new. */
  private async check(layout: Layout, partition: Partition): Promise<void> {
    const found = await probe(partition);
    const before = this.trusted.get(partition.hashtag);
    const same = found.primary && found.primary === before?.primary && found.text === before.text;
    if (same) this.trust(found);
    else if (!this.isTrusted(partition)) await this.confirmAll(layout);
  }

  private async runRecovery(layout: Layout): Promise<void> {
    const generation = this.context.connection.driver.generation();
    const probes = await this.recover(
      layout,
      ({ hashtag }) => this.trusted.get(hashtag),
      () => (this.progressAt = monotonicNow()),
    );
    for (const found of probes) {
      this.trust(found);
      // A repair changes the fences, which would fail the first write to each partition.
      layout.partitions.all[found.partition.number].fence = found.fence;
    }
    this.generation = generation;
  }

  private trust(found: Probe): void {
    const { partition, text, primary } = found;
    const key = markerKey(partition.keys);
    const doubt = () => void this.doubted.add(trusted);
    const guards = [predicateGuard({ read: readAt({ key }), equals: text }, doubt)];
    if (primary) guards.push(predicateGuard({ read: readPrimary(key), equals: primary }, doubt));
    const trusted: Trusted = { ...found, key, guards };
    this.trusted.set(partition.hashtag, trusted);
  }
}
