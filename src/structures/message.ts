import type { Line } from './queue-line';

/** A message that a consumer has taken. Unless it is acknowledged in time, it returns to its queue. */
export class Message<T> {
  readonly value: T;
  /** @internal */
  readonly line: Line;
  /** @internal */
  readonly token: string;
  private readonly hold: number;

  /** @internal */
  constructor(value: T, line: Line, token: string, hold: number) {
    this.value = value;
    this.line = line;
    this.token = token;
    this.hold = hold;
  }

  /** Removes it for good. False if it is no longer this consumer's, so another may get it. */
  ack(): Promise<boolean> {
    const { line, token } = this;
    return line.definition.run(
      'ack',
      this.line.id,
      async () => (await line.removal([token]).count()) > 0,
    );
  }

  /** Puts it back at the front of its queue now. False if it is no longer this consumer's. */
  release(): Promise<boolean> {
    return this.line.definition.run('release', this.line.id, () =>
      this.line.giveBack([this.token]),
    );
  }

  /** Keeps it for the queue's `ackWithin` again, or for this many seconds. False if it is too late. */
  renew(seconds?: number): Promise<boolean> {
    const { line, token } = this;
    return line.definition.run('renew', this.line.id, async () => {
      const hold = seconds === undefined ? this.hold : line.definition.duration('time', seconds);
      return (await line.renewal(token, hold).count()) > 0;
    });
  }
}
