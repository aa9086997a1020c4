export type Argument = string | Buffer;

/** What a transaction's one command replied, and how many replicas acknowledged it. */
export interface ExecResult {
  readonly reply: unknown;
  readonly replicas: number;
}

/** How many replicas to wait for after a transaction, and for how many milliseconds. */
export interface ReplicaWait {
  readonly replicas: number;
  readonly timeout: number;
}

/**
 * All that the core needs of a Redis client. Nothing here retries or times out. Commands reject
 * with the errors of `errors.ts`, and replies have the shapes of RESP2 whatever the protocol is.
 */
export interface Driver {
  readonly cluster: boolean;
  /** What the client puts before every key. SCAN neither adds nor removes it. */
  readonly keyPrefix: string;
  /** `'ended'` means that the client will not connect again. */
  state(): 'ready' | 'connecting' | 'ended';
  /** Changes whenever a connection is lost, after which the client may have sent a command twice. */
  generation(): unknown;
  /**
   * Gives a function that tells which connection serves a key. Its result changes when that
   * connection is replaced, and when a redirect or a failover sends the key to another node.
   */
  routeOf(key: string): () => unknown;
  /** Strings in the reply are Buffers if `binary` is set. */
  call(command: string, args: Argument[], binary: boolean): Promise<unknown>;
  /** Sends a command once for each list of arguments, in one write. Rejects if any fails. */
  callEach(command: string, argLists: Argument[][]): Promise<unknown[]>;
  /** Sends one command inside MULTI and EXEC, and rejects with that command's own error. */
  transact(command: string, args: Argument[], wait?: ReplicaWait): Promise<ExecResult>;
  /** On a Cluster, a tick's commands for each node go out in one write at its end. This sends them now. */
  flush(): void;
  /** Looks for the primary again, after a reply that shows it has moved. */
  reroute(): void;
  /** One driver for each primary, for commands that have no key. They add no `keyPrefix`. */
  primaries(): Driver[];
  /** A connection of its own to the same server, for commands that block. */
  duplicate(): Driver;
  /** Closes the connection, unless it is the user's. */
  close(): void;
}
