import { ValidationError } from '../../common/errors';
import { literalPattern } from '../../redis/scan';

const PLACEHOLDER = /(\{(?:id|id\.\.\.|field)\})/;

const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** Tests names against patterns in which `*` is any text. */
export function wildcards(patterns: readonly string[] = []): (name: string) => boolean {
  if (patterns.length === 0) return () => false;
  const sources = patterns.map((pattern) => pattern.split('*').map(literal).join('.*'));
  const expression = new RegExp(`^(?:${sources.join('|')})$`, 's');
  return (name) => expression.test(name);
}

/** A pattern in which only `*` is special, for SCAN. */
export function wildcardGlob(pattern: string): string {
  return pattern.split('*').map(literalPattern).join('*');
}

export interface Parts {
  readonly id: string;
  /** Empty if the pattern has no `{field}`. */
  readonly field: string;
}

/** Names with an id in them. `{id}` is one level; `{id...}` and `{field}` may hold `:`. */
export class NamePattern {
  /** Literal text and placeholders, in turn. */
  private readonly pieces: string[];
  private readonly expression: RegExp;

  constructor(
    readonly text: string,
    withField: boolean,
  ) {
    const pieces = (this.pieces = text.split(PLACEHOLDER));
    const holes = pieces.filter((_, at) => at % 2 === 1);
    const fields = holes.filter((hole) => hole === '{field}').length;
    const apart = holes.length < 2 || pieces[2] !== '';
    if (holes.length - fields !== 1 || fields !== Number(withField) || !apart) {
      const wanted = withField ? 'one {id} and one {field}, with text between' : 'one {id} alone';
      throw new ValidationError(`For this layout the pattern ${text} needs ${wanted}.`);
    }
    const long = holes.includes('{id...}');
    // Where the id takes any text, the field cannot. Otherwise the first of the two ends soonest.
    const id = long ? '(?<id>.+)' : '(?<id>[^:]+?)';
    const field = long ? '(?<field>[^:]+)' : '(?<field>.+?)';
    this.expression = new RegExp(`^${this.join(id, field, literal)}$`, 's');
  }

  /** For SCAN. It matches at least the names of this field, or of every field. */
  glob(field?: string): string {
    return this.join('*', field === undefined ? '*' : literalPattern(field), literalPattern);
  }

  name(id: string, field: string): string {
    return this.join(id, field, (text) => text);
  }

  /** A name's parts, or why it has none. */
  parse(name: string): Parts | string {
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
