/** Reads that follow ids: the script also fetches the records that a reply names, as a prefetch. */
import { listOf } from '../../redis/replies';
import type { WatchedKey } from './request';

/** The most records that one caller holds before it uses them. */
const MAX_HELD = 8192;

/** Where a reply has its ids. A positive number is a position in it, from 1. */
export const IdsIn = {
  /** The reply is the id. */
  text: 0,
  /** The reply lists index members, which end in a string's part. */
  textMembers: -1,
  /** The reply lists index members, which end in an integer's part. */
  integerMembers: -2,
} as const;

/** The command that reads a record, given its key. */
export interface RecordCommand {
  readonly name: string;
  /** Commands that share this array, by identity, are sent once. */
  readonly args: readonly string[];
  /** Whether its reply is bytes, which JSON cannot carry. */
  readonly binary: boolean;
}

/** One way from a reply to records in the same hashtag. */
export interface Follow {
  readonly ids: number;
  /** A record's key is this and its id. An id that a key spells otherwise is not fetched. */
  readonly prefix: string;
  readonly command: RecordCommand;
  /** The ways on from each of those records. */
  readonly next: readonly Follow[];
  /** The records are dropped if this has changed. The reader's own watched key is checked anyway. */
  readonly watched?: WatchedKey;
  readonly into: Prefetched;
}

/** Replies by the key that was read. It holds only records that exist: a miss proves nothing while a slot moves. */
export class Prefetched {
  /** The first call's replies are shared with its other callers, so they are copied before any are added. */
  private replies: Map<string, unknown> | undefined;
  private owned = false;
  private latest: unknown;
  private used = false;

  add(replies: Map<string, unknown>): void {
    if (replies === this.latest) return;
    this.latest = replies;
    if (!this.replies || this.used) {
      this.replies = replies;
      this.owned = this.used = false;
    } else if (this.replies.size < MAX_HELD) {
      if (!this.owned) this.replies = new Map(this.replies);
      this.owned = true;
      for (const [key, reply] of replies) this.replies.set(key, reply);
    }
  }

  /** Undefined if the key was not fetched. After this, the next `add` drops all that is held. */
  get(key: string): unknown {
    this.used = true;
    return this.replies?.get(key);
  }

  get empty(): boolean {
    return !this.replies;
  }
}

export function needsBinary(follows: readonly Follow[]): boolean {
  return follows.some(({ command, next }) => command.binary || needsBinary(next));
}

/** A binary reply as the script's JSON would have given it. */
export function asText(reply: unknown): unknown {
  if (Array.isArray(reply)) return reply.map(asText);
  return Buffer.isBuffer(reply) ? reply.toString() : (reply ?? false);
}

export function sameItems<T>(a: readonly T[], b: readonly T[]): boolean {
  return a.length === b.length && a.every((item, at) => item === b[at]);
}

/** A follow as the script runs it, for all the callers that asked for the same. */
interface Step {
  readonly follow: Follow;
  readonly next: readonly number[];
  readonly callers: Prefetched[];
}

/** The follows of one call of the read script. */
export class FollowSteps {
  readonly watched: WatchedKey[] = [];
  private readonly steps: Step[] = [];

  /** Adds follows, and gives the numbers by which the script knows them. */
  add(follows: readonly Follow[]): number[] {
    return follows.map((follow) => {
      const { ids, prefix, command, watched, into } = follow;
      const next = this.add(follow.next);
      const at = this.steps.findIndex(
        ({ follow: known, next: knownNext }) =>
          known.prefix === prefix &&
          known.command === command &&
          known.ids === ids &&
          known.watched === watched &&
          sameItems(knownNext, next),
      );
      if (at >= 0) {
        this.steps[at].callers.push(into);
        return at + 1;
      }
      if (watched) this.watched.push(watched);
      return this.steps.push({ follow, next, callers: [into] });
    });
  }

  /** The script's argument. The client adds its `keyPrefix` only to declared keys. */
  encode(keyPrefix: string): string {
    const commands: RecordCommand[] = [];
    const steps = this.steps.map(({ follow: { ids, prefix, command }, next }) => {
      const number = commands.indexOf(command) + 1 || commands.push(command);
      return [ids, keyPrefix + prefix, number, next.length > 0 && next];
    });
    return JSON.stringify([steps, commands.map(({ name, args }) => [name, false, ...args])]);
  }

  /** Hands the script's records to their callers, and gives the error that ended its following, if any. */
  deliver(fetched: unknown[], binary: boolean, changed: readonly WatchedKey[]): string | undefined {
    this.steps.forEach(({ follow: { prefix, command, watched }, callers }, at) => {
      const pairs = listOf<unknown>(fetched[at]);
      if (pairs.length === 0 || (watched && changed.includes(watched))) return;
      const replies = new Map<string, unknown>();
      const convert = binary && !command.binary;
      for (let i = 0; i < pairs.length; i += 2) {
        replies.set(prefix + String(pairs[i]), convert ? asText(pairs[i + 1]) : pairs[i + 1]);
      }
      for (const caller of callers) caller.add(replies);
    });
    return (fetched[this.steps.length] as string | Buffer | undefined)?.toString();
  }
}
