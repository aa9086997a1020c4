import { ValidationError } from '../../common/errors';
import { literalPattern } from '../../redis/scan';

const PLACEHOLDER = /(\{(?:id|id\.\.\.|field)\})/;

const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** Gives a test of whether a name matches any of the patterns, in which `*` is any text. */
export function wildcardMatcher(patterns: readonly string[] = []): (name: string) => boolean {
  if (patterns.length === 0) return () => false;
  const sources = patterns.map((pattern) => pattern.split('*').map(literal).join('.*'));
  const expression = new RegExp(`^(?:${sources.join('|')})$`, 's');
  return (name) => expression.test(name);
}

/** Turns a pattern in which only `*` is special into a SCAN pattern. */
export function wildcardGlob(pattern: string): string {
  return pattern.split('*').map(literalPattern).join('*');
}

export interface NameParts {
  readonly id: string;
  /** Empty if the pattern has no `{field}`. */
  readonly field: string;
}

/** A pattern of key or hash field names. `{id}` is one level; `{id...}` and `{field}` may hold `:`. */
export class NamePattern {
  /** Literal text and placeholders, in turn. */
  private readonly pieces: string[];
  private readonly expression: RegExp;

  constructor(
    readonly text: string,
    withField: boolean,
  ) {
    const pieces = (this.pieces = text.split(PLACEHOLDER));
    const placeholders = pieces.filter((_, at) => at % 2 === 1);
    const fields = placeholders.filter((placeholder) => placeholder === '{field}').length;
    const apart = placeholders.length < 2 || pieces[2] !== '';
    if (placeholders.length - fields !== 1 || fields !== Number(withField) || !apart) {
      const wanted = withField ? 'one {id} and one {field}, with text between' : 'one {id} alone';
      throw new ValidationError(`For this layout the pattern ${text} needs ${wanted}.`);
    }
    const long = placeholders.includes('{id...}');
    // With `{id...}` the field is one level. Otherwise both are lazy, so the first takes the least text.
    const id = long ? '(?<id>.+)' : '(?<id>[^:]+?)';
    const field = long ? '(?<field>[^:]+)' : '(?<field>.+?)';
    this.expression = new RegExp(`^${this.join(id, field, literal)}$`, 's');
  }

  /** A SCAN pattern that matches at least the names of this field, or of every field. */
  glob(field?: string): string {
    return this.join('*', field === undefined ? '*' : literalPattern(field), literalPattern);
  }

  name(id: string, field: string): string {
    return this.join(id, field, (text) => text);
  }

  /** A name's parts, or the reason why it does not match. */
  parse(name: string): NameParts | string {
    if (name.includes('\ufffd')) return 'Its name is not UTF-8 text; rename it.';
    const groups = this.expression.exec(name)?.groups;
    if (groups) return { id: groups.id, field: groups.field ?? '' };
    return `It does not fit ${this.text}; if ids hold ':' write {id...}, or else use \`exclude\`.`;
  }

  private join(id: string, field: string, quote: (text: string) => string): string {
    const { pieces } = this;
    let joined = quote(pieces[0]);
    for (let at = 1; at < pieces.length; at += 2) {
      joined += (pieces[at] === '{field}' ? field : id) + quote(pieces[at + 1]);
    }
    return joined;
  }
}
