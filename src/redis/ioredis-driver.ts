import type { Cluster, Redis } from 'ioredis';
import { replyCode, type Argument, type Driver, type ReplicaWait, type Transacted } from './driver';
import { withRealTicks } from './real-ticks';

type Client = Redis | Cluster;

/** The members of a pipeline that ioredis has at run time and leaves out of its types. */
interface Pipeline {
  multi(): unknown;
  call(command: string, args: Argument[]): unknown;
  callBuffer(command: string, args: Argument[]): unknown;
  wait(replicas: number, timeout: number): unknown;
  exec(): Promise<[Error | null, unknown][]>;
}

function isCluster(client: Client): client is Cluster {
  return client.isCluster;
}

/** Adapts an ioredis 5 or 6 client: standalone, Sentinel or Cluster. */
export class IoredisDriver implements Driver {
  readonly cluster: boolean;
  readonly keyPrefix: string;
  private lostNodes = 0;
  private readonly countLostNode = () => void this.lostNodes++;

  constructor(
    private readonly client: Client,
    private readonly owned: boolean,
  ) {
    this.cluster = client.isCluster;
    this.keyPrefix = String(client.options.keyPrefix ?? '');
    if (isCluster(client)) {
      // Any number of stores may share one client.
      client.setMaxListeners(client.getMaxListeners() && client.getMaxListeners() + 1);
      client.on('-node', this.countLostNode);
    }
  }

  state(): 'ready' | 'connecting' | 'ended' {
    const { status } = this.client;
    if (status === 'ready') return status;
    if (status === 'wait') this.client.connect().catch(() => undefined);
    return status === 'end' ? 'ended' : 'connecting';
  }

  generation(): unknown {
    return isCluster(this.client) ? this.lostNodes : this.client.stream;
  }

  call(command: string, args: Argument[], binary: boolean): Promise<unknown> {
    const { client } = this;
    if (!client.options.enableAutoPipelining) {
      return binary ? client.callBuffer(command, args) : client.call(command, args);
    }
    // Auto-pipelining knows a command's keys and reply encoding only by its method's name.
    const methods = client as unknown as Record<string, (args: Argument[]) => Promise<unknown>>;
    return methods[binary ? `${command}Buffer` : command](args);
  }

  async callEach(command: string, argLists: Argument[][]): Promise<unknown[]> {
    if (argLists.length === 1) return [await this.call(command, argLists[0], false)];
    const pipeline = this.client.pipeline() as unknown as Pipeline;
    for (const args of argLists) pipeline.call(command, args);
    return (await pipeline.exec()).map(([error, reply]) => {
      if (error) throw error;
      return reply;
    });
  }

  async transact(command: string, args: Argument[], wait?: ReplicaWait): Promise<Transacted> {
    const pipeline = this.client.pipeline() as unknown as Pipeline;
    pipeline.multi();
    pipeline.callBuffer(command, args);
    void pipeline.exec(); // queues EXEC
    if (wait) pipeline.wait(wait.replicas, wait.timeout);
    const [opened, queued, executed, waited] = await pipeline.exec();
    // A command that was refused when queued has the cause; EXEC then says only EXECABORT.
    const error = queued[0] ?? executed[0] ?? opened[0];
    if (error) throw error;
    const [reply] = executed[1] as unknown[];
    if (replyCode(reply)) throw reply as Error;
    return { reply, replicas: Number(waited?.[1] ?? 0) };
  }

  reroute(): void {
    const { client } = this;
    if (isCluster(client)) client.refreshSlotsCache();
    else if (client.status === 'ready' && (this.owned || client.options.sentinels)) {
      client.disconnect(true);
    }
  }

  primaries(): Driver[] {
    const { client } = this;
    if (!isCluster(client)) return [this];
    return client.nodes('master').map((node) => new IoredisDriver(node, false));
  }

  duplicate(): Driver {
    const { client } = this;
    const copy = withRealTicks(() => (isCluster(client) ? client.duplicate() : client.duplicate()));
    copy.on('error', () => undefined); // commands report their own failures
    return new IoredisDriver(copy, true);
  }

  close(): void {
    const { client } = this;
    if (isCluster(client)) {
      client.off('-node', this.countLostNode);
      client.setMaxListeners(client.getMaxListeners() && client.getMaxListeners() - 1);
    }
    if (this.owned) client.disconnect();
  }
}
