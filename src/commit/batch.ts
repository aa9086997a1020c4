import { MAX_ELEMENTS } from '../policy';
import type { Argument } from '../redis/driver';
import {
  MAX_ARGUMENTS,
  type Call,
  type Container,
  type Guard,
  type Outcome,
  type Plan,
  type Refusal,
  type Test,
} from './plan';

/** What the commit script said of a batch that it ran or refused. */
export interface Verdict {
  readonly failures: readonly number[];
  readonly replies: readonly unknown[];
  readonly sizes?: readonly number[];
}

/** All that a batch does to one container. */
interface Room {
  readonly container: Container;
  /** The number of its test. */
  test: number;
  added: number;
  removed: number;
  /** Scores and members in turn. */
  readonly additions: string[];
  readonly removals: string[];
}

/** Text longer than this is cheaper as an argument of its own than inside JSON. */
const INLINE_LENGTH = 256;
/** ARGV's positions before the first value. */
const FIXED_ARGV = 4;
const APPLIED: Outcome = { refusals: [], replies: [] };

/**
 * Merges independent plans into one input for the commit script, and splits its verdict again.
 * Shared guards are sent once, and each sorted set gets one ZADD and one ZREM.
 */
export class Batch {
  /** KEYS, from the second. */
  readonly keys: string[] = [];
  /** ARGV, from the fifth. */
  readonly values: Argument[] = [];
  readonly json: string;
  private readonly positions = new Map<string, number>();
  private readonly testNumbers = new Map<Guard, number>();
  private readonly rooms = new Map<string, Room>();
  private readonly tests: unknown[][] = [];
  private readonly commands: unknown[][] = [];
  private readonly absent: number[][] = [];
  private earliest = 0;

  constructor(readonly plans: readonly Plan[]) {
    const { commands } = this;
    const wanted: number[] = [];
    for (const plan of plans) {
      for (const guard of plan.guards) this.addGuard(guard);
      for (const command of plan.commands) {
        const call = this.encodeCall([], command);
        commands.push(command.when ? [this.encodeTest(command.when), call] : call);
        if (command.reply) wanted.push(commands.length);
      }
    }
    for (const room of this.rooms.values()) this.addRoom(room);
    this.json = JSON.stringify([this.earliest, this.absent, this.tests, commands, wanted]);
  }

  /** Each plan's outcome; undefined for one that another's refusal held back. */
  outcomes({ failures, replies, sizes }: Verdict): (Outcome | undefined)[] {
    if (failures.length > 0) return this.refuse(failures);
    if (sizes) this.reportSizes(sizes);
    let next = 0;
    return this.plans.map((plan) => {
      if (next === replies.length) return APPLIED;
      const count = plan.commands.filter((command) => command.reply).length;
      return { refusals: [], replies: replies.slice(next, (next += count)) };
    });
  }

  private addGuard(guard: Guard): void {
    switch (guard.kind) {
      case 'absent': {
        const last = this.absent.at(-1);
        if (last && last.length < MAX_ARGUMENTS) last.push(this.position(guard.key));
        else this.absent.push([this.position(guard.key)]);
        return;
      }
      case 'test':
        if (this.testNumbers.has(guard)) return;
        this.testNumbers.set(guard, this.tests.push(this.encodeTest(guard.test)));
        return;
      case 'clock':
        this.earliest = Math.max(this.earliest, guard.time);
        return;
      case 'room': {
        const { container, growth, member } = guard;
        let room = this.rooms.get(container.key);
        if (!room) {
          room = { container, test: 0, added: 0, removed: 0, additions: [], removals: [] };
          this.rooms.set(container.key, room);
        }
        if (growth > 0) room.added += growth;
        else room.removed -= growth;
        if (member === undefined) return;
        if (growth > 0) room.additions.push('0', member);
        else room.removals.push(member);
      }
    }
  }

  private addRoom(room: Room): void {
    const { key, sizer, min } = room.container;
    const position = this.position(key);
    const max = room.added > 0 ? MAX_ELEMENTS - room.added : Number.MAX_SAFE_INTEGER;
    room.test = this.tests.push([min, max, 5, sizer, position]);
    this.addEach('ZREM', position, room.removals);
    this.addEach('ZADD', position, room.additions);
  }

  private addEach(name: string, position: number, args: string[]): void {
    for (let start = 0; start < args.length; start += MAX_ARGUMENTS) {
      const some = args.length > MAX_ARGUMENTS ? args.slice(start, start + MAX_ARGUMENTS) : args;
      this.commands.push([3, name, position, ...some]);
    }
  }

  private position(key: string): number {
    let position = this.positions.get(key);
    if (position === undefined) this.positions.set(key, (position = this.keys.push(key) + 1));
    return position;
  }

  private encodeTest(test: Test): unknown[] {
    const head =
      'min' in test ? [test.min, test.max] : [test.equals ?? false, test.offset ?? false];
    return this.encodeCall(head, test.read);
  }

  private encodeCall(out: unknown[], { name, key, args }: Call): unknown[] {
    const at = out.length;
    out.push(at + 3, name, this.position(key));
    if (!args) return out;
    for (const arg of args) {
      if (typeof arg === 'string' && arg.length <= INLINE_LENGTH) out.push(arg);
      else if (typeof arg === 'string' || Buffer.isBuffer(arg)) {
        out[at] = out.push(-(this.values.push(arg) + FIXED_ARGV));
      } else out[at] = out.push(this.position(arg.key));
    }
    return out;
  }

  private reportSizes(sizes: readonly number[]): void {
    // The rooms' tests come last.
    let next = sizes.length - this.rooms.size;
    for (const { container, added, removed } of this.rooms.values()) {
      const before = Number(sizes[next++]);
      container.resized?.(before + added - removed);
    }
  }

  private refuse(failures: readonly number[]): (Outcome | undefined)[] {
    const found = new Map<number, number>();
    for (let i = 0; i < failures.length; i += 2) {
      found.set(Number(failures[i]), Number(failures[i + 1]));
    }
    const grown = new Map<string, number>();
    return this.plans.map((plan) => {
      const refusals: Refusal[] = [];
      for (const guard of plan.guards) {
        const size = found.get(this.numberOf(guard));
        if (size === undefined) continue;
        if (guard.kind === 'room' && size >= guard.container.min) {
          // The batch as a whole did not fit. Those that come first may.
          if (guard.growth <= 0) continue;
          const total = (grown.get(guard.container.key) ?? size) + guard.growth;
          grown.set(guard.container.key, total);
          if (total <= MAX_ELEMENTS) continue;
        }
        refusals.push({ guard, size, wrongType: size === -1 });
      }
      return refusals.length > 0 ? { refusals, replies: [] } : undefined;
    });
  }

  private numberOf(guard: Guard): number {
    switch (guard.kind) {
      case 'absent':
        return -this.position(guard.key);
      case 'test':
        return this.testNumbers.get(guard)!;
      case 'room':
        return this.rooms.get(guard.container.key)!.test;
      case 'clock':
        return 0;
    }
  }
}
