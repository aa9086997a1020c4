import type { IndexCodec } from '../../indexes/kinds/ordered';
import type { Cell } from '../../engine/keys/entity-keys';
import { TOKEN_LENGTH } from '../../engine/keys/token';
import type { Layout } from '../layout';
import { readCells } from '../formats/record-format';
import type { Shard } from '../partition';

/** A claim that starts with this goes on with a token, and then the id. */
const MARK = '\0';
/** The token of a settled claim whose id itself starts with the mark. */
const SETTLED = ' '.repeat(TOKEN_LENGTH);

/** What a claim's cell holds. */
export interface Holder {
  readonly text: string;
  readonly owner: string;
  /** A writer in another partition is taking or releasing it, or died doing so. */
  readonly reserved: boolean;
}

/** The text of a settled claim. */
export function settledText(id: string): string {
  return id.startsWith(MARK) ? MARK + SETTLED + id : id;
}

/** The text of a reservation. */
export function reservedText(id: string, token: string): string {
  return MARK + token + id;
}

export function holderOf(text: string): Holder {
  if (!text.startsWith(MARK)) return { text, owner: text, reserved: false };
  return { text, owner: text.slice(1 + TOKEN_LENGTH), reserved: !text.startsWith(SETTLED, 1) };
}

/** One value of a unique index, and the place that names its owner. */
export class Claim {
  readonly shard: Shard;
  readonly cell: Cell;

  constructor(
    readonly layout: Layout,
    readonly index: IndexCodec,
    readonly value: string,
  ) {
    this.shard = layout.shardOf(value);
    this.cell = this.shard.keys.claim(index.name, value);
  }

  async read(): Promise<Holder | undefined> {
    const [text] = await readCells(this.shard.reader, [this.cell]);
    return text ? holderOf(text.toString()) : undefined;
  }
}
