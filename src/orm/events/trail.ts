/** Where a reader goes on after Redis has lost the entry of its mark. */
import type { Connection } from '../../redis/connection';
import { parseId } from './entries';
import { isLostIn, START, startOf, type Mark } from './marks';

/** A trail has each of the last so many marks. */
const RECENT = 256;
/** Older marks are about this many times closer to each other than to the newest. */
const DENSITY = 8;
const THIN_AT = 2 * RECENT;

/** Some of the marks that a reader has passed in one stream: the first, and fewer as they age. */
export class Trail {
  private steps: { readonly number: number; readonly mark: Mark }[] = [];
  private count = 0;

  /** Oldest first. */
  get marks(): Mark[] {
    return this.steps.map(({ mark }) => mark);
  }

  add(mark: Mark): void {
    this.steps.push({ number: this.count++, mark });
    if (this.steps.length < THIN_AT) return;
    this.steps = this.steps.filter(({ number }) => {
      const age = this.count - number;
      return age <= RECENT || number % 2 ** Math.floor(Math.log2(age / DENSITY)) === 0;
    });
  }

  /** Forgets a mark and those after it, and those of another stream. */
  cutAt({ id }: Mark): void {
    const [series, cut] = parseId(id);
    this.steps = this.steps.filter(({ mark }) => {
      const [its, number] = parseId(mark.id);
      return its === series && number < cut;
    });
  }
}

/**
 * The newest of a reader's marks, given oldest first, that Redis has not lost; or else the start of
 * the stream. Nothing in an entry says whether it was written before or after the loss, so only one
 * that the reader recognises is safe to skip.
 */
export async function rewind(
  connection: Connection,
  key: string,
  marks: readonly Mark[],
): Promise<Mark> {
  let newest = await startOf(connection, key);
  const [series] = parseId(newest.id);
  const ofThisStream = marks.filter(({ id }) => parseId(id)[0] === series);
  // From the origin, a reader also counts the events that a new stream has dropped already.
  if (ofThisStream.length === 0) return START;
  const known = ofThisStream.filter(({ checksum }) => checksum !== undefined);
  // Redis loses the end of a stream, so the lost marks are the last ones.
  for (let [low, high] = [0, known.length]; low < high;) {
    const middle = (low + high) >> 1;
    if (await isLostIn(connection, key, known[middle])) high = middle;
    else [newest, low] = [known[middle], middle + 1];
  }
  return newest;
}
