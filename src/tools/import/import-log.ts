import { commitPlan } from '../../engine/commit-plan';
import type { Context } from '../../engine/context';
import { hashText } from '../../engine/keys/hash';
import { Reader, ReadKind } from '../../engine/read/reader';

/** With this many sets, each stays under 5,000 members up to some 19 million records. */
const SETS = 4096;
const COMMANDS_PER_PLAN = 256;

/** A source record, by its id and the key that it came from. */
export interface SourceRef {
  readonly id: string;
  readonly key: string;
}

/** Remembers which records have been imported, so that a later run revives none that was deleted. */
export class ImportLog {
  private readonly hashtag: string;
  private readonly reader: Reader;

  constructor(
    private readonly context: Context,
    private readonly entity: string,
  ) {
    this.hashtag = context.keyspace.importLogOf(entity, 0).hashtag;
    this.reader = new Reader(context.connection);
  }

  async has(sources: readonly SourceRef[]): Promise<boolean[]> {
    const reads = sources.map((source) => {
      const { key, args } = this.entry(source);
      return { name: 'SISMEMBER', keys: [key], args, kind: ReadKind.plain };
    });
    return (await this.reader.text(reads)).map(Boolean);
  }

  add(sources: readonly SourceRef[]): Promise<void> {
    return this.commit(
      'SADD',
      sources.map((source) => this.entry(source)),
    );
  }

  clear(): Promise<void> {
    return this.commit(
      'UNLINK',
      Array.from({ length: SETS }, (_, set) => ({ key: this.key(set) })),
    );
  }

  private key(set: number): string {
    return this.context.keyspace.importLogOf(this.entity, set).key;
  }

  private entry({ id, key }: SourceRef) {
    return { key: this.key(hashText(id) % SETS), args: [`${id} ${hashText(key).toString(36)}`] };
  }

  private async commit(name: string, calls: { key: string; args?: string[] }[]): Promise<void> {
    const commits = [];
    for (let at = 0; at < calls.length; at += COMMANDS_PER_PLAN) {
      const chunk = calls.slice(at, at + COMMANDS_PER_PLAN);
      commits.push(
        commitPlan(this.context, this.hashtag, (plan) => {
          for (const { key, args } of chunk) plan.run({ name, key, args });
        }),
      );
    }
    await Promise.all(commits);
  }
}
