import { hashText } from '../../engine/keys/hash';

/**
 * An order-independent checksum of texts. If an index has the same checksum as the entries that the
 * records should have, it holds nothing extra, and the check need not load each entry's record.
 */
export class UnorderedChecksum {
  count = 0;
  private sum = 0;

  add(text: string): void {
    this.count++;
    this.sum = (this.sum + hashText(text)) >>> 0;
  }

  equals(other: UnorderedChecksum): boolean {
    return this.count === other.count && this.sum === other.sum;
  }
}
