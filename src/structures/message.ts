import { ConflictError } from '../common/errors';
import type { Line, Ticket } from './queue-line';
import type { Ledger } from './transaction/ledger';

/** A message that a consumer has taken. Unless it is acknowledged in time, it returns to its queue. */
export class Message<T> {
  readonly value: T;
  /** @internal */
  readonly line: Line;
  /** @internal */
  readonly ticket: Ticket;
  private readonly hold: number;

  /** @internal */
  constructor(value: T, line: Line, ticket: Ticket, hold: number) {
    this.value = value;
    this.line = line;
    this.ticket = ticket;
    this.hold = hold;
  }

  /**
   * Removes it for good. False if it is no longer this consumer's, so another may get it.
   * Inside a transaction, the commit is then a `ConflictError`.
   */
  ack(): Promise<boolean> {
    const { line, ticket } = this;
    return line.definition.write('ack', line.id, async (ledger) => {
      if (!ledger) return (await line.removal([ticket]).count()) > 0;
      const acknowledged = ledger.stateOf(line.taken).fields.has(ticket.token);
      this.ackIn(ledger);
      return !acknowledged;
    });
  }

  /** @internal Acknowledges with a commit, which is a `ConflictError` if the message has returned. */
  ackIn(ledger: Ledger): void {
    const { line, ticket } = this;
    const entity = line.definition.label;
    ledger.require(line.held(ticket), () => {
      const text = `A message of ${entity} is no longer this consumer's; raise ackWithin, or renew it in time.`;
      throw new ConflictError(text, { entity, id: line.id });
    });
    ledger.put(line.removal([ticket]), [ticket.token], null);
  }

  /** Puts it back at the front of its queue now. False if it is no longer this consumer's. */
  release(): Promise<boolean> {
    return this.line.definition.run('release', this.line.id, () =>
      this.line.giveBack([this.ticket]),
    );
  }

  /** Keeps it for the queue's `ackWithin` again, or for this many seconds. False if it is too late. */
  renew(seconds?: number): Promise<boolean> {
    const { line, ticket } = this;
    return line.definition.run('renew', this.line.id, async () => {
      const hold = seconds === undefined ? this.hold : line.definition.duration('time', seconds);
      return (await line.renewal(ticket, hold).count()) > 0;
    });
  }
}
