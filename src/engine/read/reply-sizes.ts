import { READ_STEP_BYTES } from './read-script';

/** The sizes of the values that were read lately, from which the size of the next reply is guessed. */
export class ReplySizes {
  /** A moving average. */
  average = 0;
  /** It rises at once and falls slowly. It is 0 until a value has been seen. */
  private peak = 0;

  observe(bytes: number): void {
    this.average += (bytes - this.average) / 8;
    this.peak = Math.max(bytes, this.peak - this.peak / 8);
  }

  observeHash(hash: readonly (string | null | false)[]): void {
    let bytes = 0;
    for (const value of hash) if (value) bytes += value.length;
    this.observe(bytes);
  }

  /** How many values are likely to fit in one step; one while nothing is known. */
  get perStep(): number {
    return this.peak > 0 ? Math.ceil(READ_STEP_BYTES / this.peak) : 1;
  }
}
