import { hashText } from '../../engine/keys/hash';

/**
 * A fingerprint of some texts, whatever their order. Where what the records call for has the same
 * one as what an index holds, the index has nothing extra, and no entry needs its record read.
 */
export class Tally {
  count = 0;
  private sum = 0;

  add(text: string): void {
    this.count++;
    this.sum = (this.sum + hashText(text)) >>> 0;
  }

  equals(other: Tally): boolean {
    return this.count === other.count && this.sum === other.sum;
  }
}
