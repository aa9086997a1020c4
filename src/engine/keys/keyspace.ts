import { SchemaError } from '../../common/errors';
import { escapeLevel } from './escape';

/** The keys under a store's prefix. */
export class Keyspace {
  /** What every key starts with: the prefix and its `:`, or nothing. */
  readonly root: string;

  constructor(prefix: string | undefined) {
    const plain = (level: string) => level !== '' && escapeLevel(level) === level;
    if (prefix && (typeof prefix !== 'string' || !prefix.split(':').every(plain))) {
      throw new SchemaError(
        "prefix must be one or more names joined by ':', with no braces, quotes, spaces, '%' or glob characters, and no ':' at its end.",
      );
    }
    this.root = prefix ? `${prefix}:` : '';
  }

  /** What every key of a hashtag starts with, such as `shop:{user}:`. It also names the slot. */
  slot(hashtag: string): string {
    return `${this.root}{${hashtag}}:`;
  }
}
