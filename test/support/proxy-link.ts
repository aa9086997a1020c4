import net from 'node:net';
import type { Address } from '../../scripts/redis-servers';
import { commandName, splitValues } from './resp';

/** What to do to one request, and whom to tell once it is done. */
export type Fault = { done(): void } & (
  | { kind: 'before-request' | 'before-reply' | 'mid-reply' }
  | { kind: 'hold-request' | 'hold-reply'; released: Promise<void> }
);

export type Edit = (reply: Buffer) => Buffer;

export interface Rules {
  faultFor(request: Buffer): Fault | undefined;
  /** What changes the reply to a request, if anything does. */
  editFor(request: Buffer): Edit | undefined;
  /** Resolves when traffic that arrives now may pass. */
  passage(): Promise<unknown>;
}

/** Runs steps in order, each once the rules let it pass. */
function lane(rules: Rules) {
  let tail: Promise<unknown> = Promise.resolve();
  return (step: () => unknown) => {
    tail = Promise.all([tail, rules.passage()]).then(step);
  };
}

/** Joins one client connection to Redis. A whole MULTI … EXEC counts as one request. */
export function link(client: net.Socket, target: Address, rules: Rules): net.Socket {
  const redis = net.connect({ ...target, noDelay: true });
  const toRedis = lane(rules);
  const toClient = lane(rules);
  const awaited: { replies: Buffer[]; count: number; fault?: Fault; edit?: Edit }[] = [];
  let commands: Buffer[] = [];
  let doomed = false;

  function cut(fault: Fault, lastBytes: Buffer = Buffer.alloc(0)) {
    client.end(lastBytes);
    redis.end();
    fault.done();
  }

  function onRequest(request: Buffer, count: number) {
    if (doomed) return;
    const fault = rules.faultFor(request);
    if (fault && !('released' in fault)) doomed = true;
    if (fault?.kind === 'before-request') return toRedis(() => cut(fault));
    if (fault?.kind === 'hold-request') {
      fault.done();
      toRedis(() => fault.released);
    }
    awaited.push({ replies: [], count, fault, edit: rules.editFor(request) });
    toRedis(() => redis.write(request));
  }

  function onReply(reply: Buffer, fault?: Fault) {
    if (fault?.kind === 'before-reply') return toClient(() => cut(fault));
    if (fault?.kind === 'mid-reply') return toClient(() => cut(fault, reply.subarray(0, -3)));
    if (fault?.kind === 'hold-reply') {
      fault.done();
      toClient(() => fault.released);
    }
    toClient(() => client.write(reply));
  }

  client.on(
    'data',
    splitValues((command) => {
      commands.push(command);
      const inTransaction = commandName(commands[0]) === 'MULTI';
      if (inTransaction && !['EXEC', 'DISCARD'].includes(commandName(command))) return;
      onRequest(Buffer.concat(commands), commands.length);
      commands = [];
    }),
  );
  redis.on(
    'data',
    splitValues((value) => {
      const isPush = value[0] === '>'.charCodeAt(0);
      if (isPush || awaited.length === 0) return onReply(value);
      const { replies, count, fault, edit = (reply) => reply } = awaited[0];
      if (replies.push(value) < count) return;
      awaited.shift();
      onReply(edit(Buffer.concat(replies)), fault);
    }),
  );

  // Closing waits its turn, so a held request still reaches Redis after its client has left.
  client.on('close', () => toRedis(() => redis.end()));
  redis.on('close', () => toClient(() => client.end()));
  for (const socket of [client, redis]) socket.on('error', () => socket.destroy());
  return redis;
}
