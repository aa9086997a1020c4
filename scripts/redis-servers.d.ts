export interface ServerOptions {
  /** More `redis-server` arguments, such as `['--appendonly', 'yes']`. They override the defaults. */
  args?: (string | number)[];
  /** Sets `requirepass` and `masterauth`; `url` then holds it. */
  password?: string;
}

export interface Address {
  host: string;
  port: number;
}

export interface RedisServer extends Address {
  url: string;
  /** The current process id; it changes with `restart()`. */
  readonly pid: number;
  /** The server's data directory, kept until `stop()`. */
  dir: string;
  /** With `tls: true`: the self-signed certificate to trust, as text and as a file. */
  tls?: { ca: string; caFile: string };
  /** Sends one command on a new connection. Array replies are not supported. */
  call(...command: (string | number)[]): Promise<string | null>;
  /** Crashes the server with SIGKILL. Its port and files stay reserved for `restart()`. */
  kill(): Promise<void>;
  /** Kills the server if it runs, then starts it on the same port with the same files. */
  restart(): Promise<void>;
  /** Ends the server for good and removes its files. */
  stop(): Promise<void>;
}

export interface ClusterNode extends RedisServer {
  /** The node's id in the cluster. */
  id: string;
}

export interface RedisCluster {
  /** Masters first, then replicas. `masters` and `replicas` give the roles at the start. */
  nodes: ClusterNode[];
  masters: ClusterNode[];
  /** `replicas[i]` follows `masters[i % masters.length]`. */
  replicas: ClusterNode[];
  /** Nodes that run, but are not in the cluster at the start. */
  spares: ClusterNode[];
  /** Adds a spare to the cluster and to `nodes`, as a master with no slots. */
  join(spare: ClusterNode): Promise<void>;
  stop(): Promise<void>;
}

export interface SentinelGroup {
  /** The master's name. `{ name, sentinels }` are the ioredis options. */
  name: string;
  sentinels: Address[];
  sentinelServers: RedisServer[];
  master: RedisServer;
  replica: RedisServer;
  stop(): Promise<void>;
}

/** Starts one server. With `tls`, its port speaks only TLS; that needs `openssl` on PATH. */
export function startRedis(options?: ServerOptions & { tls?: boolean }): Promise<RedisServer>;

/** Starts a cluster with all slots served. `replicas` counts for each master. */
export function startCluster(
  options?: ServerOptions & { masters?: number; replicas?: number; spares?: number },
): Promise<RedisCluster>;

/** Starts a master, a replica in sync with it, and three sentinels that fail over in seconds. */
export function startSentinel(options?: ServerOptions): Promise<SentinelGroup>;
