import { handleFailures } from '../../engine/commit/committer';
import { Plan } from '../../engine/commit/plan';
import type { Context } from '../../engine/context';
import { hashText } from '../../engine/keys/hash';
import { Reader, ReadKind } from '../../engine/read/reader';

/** Enough that no set passes 5,000 members below some 19 million records. */
const SETS = 4096;
const PLAN_COMMANDS = 256;

/** A source record, by its id and the key that it came from. */
export interface Origin {
  readonly id: string;
  readonly key: string;
}

/** Remembers which records have been imported, so that a later run revives none that was deleted. */
export class Ledger {
  private readonly hashtag: string;
  private readonly reader: Reader;

  constructor(
    private readonly context: Context,
    entity: string,
  ) {
    this.hashtag = context.keyspace.hashtag(entity);
    this.reader = new Reader(context.connection);
  }

  async has(origins: readonly Origin[]): Promise<boolean[]> {
    const reads = origins.map((origin) => {
      const { key, args } = this.entry(origin);
      return { name: 'SISMEMBER', keys: [key], args, kind: ReadKind.plain };
    });
    return (await this.reader.text(reads)).map(Boolean);
  }

  add(origins: readonly Origin[]): Promise<void> {
    return this.commit(
      'SADD',
      origins.map((origin) => this.entry(origin)),
    );
  }

  clear(): Promise<void> {
    return this.commit(
      'UNLINK',
      Array.from({ length: SETS }, (_, set) => ({ key: this.key(set) })),
    );
  }

  private key(set: number): string {
    return `${this.hashtag}meta:imported:${set}`;
  }

  private entry({ id, key }: Origin) {
    return { key: this.key(hashText(id) % SETS), args: [`${id} ${hashText(key).toString(36)}`] };
  }

  private async commit(name: string, calls: { key: string; args?: string[] }[]): Promise<void> {
    const plans: Plan[] = [];
    calls.forEach(({ key, args }, at) => {
      if (at % PLAN_COMMANDS === 0) plans.push(new Plan(this.hashtag));
      plans[plans.length - 1].run({ name, key, args });
    });
    const outcomes = await Promise.all(plans.map((plan) => this.context.committer.commit(plan)));
    await handleFailures(outcomes.flatMap(({ failures }) => failures));
  }
}
