/**
 * A feed's place, and its text: `generation:mark.mark`, with an `id-checksum` for each partition.
 * That of a scope starts with a digest of its tenant and a `_`.
 */
import { ScopeError, ValidationError } from '../../common/errors';
import { digestOf } from '../../engine/keys/event-keys';
import type { Generation } from './generations';
import type { Mark } from './marks';
import { Trail } from './trail';

const POSITION = /^([\da-f]{16}_)?(?:(\d{1,9}):)?([\d.-]+)$/;
const MARK = /^(\d{1,15}-\d{1,15})(?:-(\d{1,10}))?$/;

const textOf = ({ id, checksum }: Mark) => (checksum === undefined ? id : `${id}-${checksum}`);

const tagOf = (tenant: string | undefined) => (tenant === undefined ? '' : `${digestOf(tenant)}_`);

export class Position {
  private readonly tag: string;
  private marks: Mark[] = [];
  private texts: string[] = [];
  /** They are not in the text, which would be too long to store with each event. */
  private trails: Trail[] = [];

  constructor(
    public generation: number,
    marks: Mark[],
    tenant?: string,
  ) {
    this.tag = tagOf(tenant);
    this.enter(generation, marks);
  }

  static parse(
    entity: string,
    text: unknown,
    generations: readonly Generation[],
    tenant?: string,
  ): Position {
    const [, tag = '', named, list = ''] = (typeof text === 'string' && POSITION.exec(text)) || [];
    const parts = list.split('.').map((part) => MARK.exec(part));
    if (!parts.includes(null) && tag !== tagOf(tenant)) {
      throw new ScopeError(
        `That position of ${entity} is from another scope; resume a feed in the scope that gave its position.`,
        { entity },
      );
    }
    const fits = (generation: Generation) => generation.length === parts.length;
    // A position of release 0.1.0 names no generation, and Redis may have lost the one named.
    const generation =
      named === undefined ? generations.findIndex(fits) : Math.min(+named, generations.length - 1);
    if (generation < 0 || !fits(generations[generation]) || parts.includes(null)) {
      throw new ValidationError(
        `from must be 'now', 'start' or the position of an event of ${entity}.`,
        { entity, value: text },
      );
    }
    const marks = parts.map((part) => ({
      id: part![1],
      checksum: part![2] ? +part![2] : undefined,
    }));
    return new Position(generation, marks, tenant);
  }

  mark(partition: number): Mark {
    return this.marks[partition];
  }

  /** The marks to which a partition can go back, oldest first. */
  trail(partition: number): Mark[] {
    return this.trails[partition].marks;
  }

  move(partition: number, mark: Mark): void {
    this.marks[partition] = mark;
    this.texts[partition] = textOf(mark);
    this.trails[partition].add(mark);
  }

  moveBack(partition: number, mark: Mark): void {
    this.trails[partition].cutAt(mark);
    this.move(partition, mark);
  }

  enter(generation: number, marks: Mark[]): void {
    this.generation = generation;
    [this.marks, this.texts, this.trails] = [[], [], marks.map(() => new Trail())];
    marks.forEach((mark, partition) => this.move(partition, mark));
  }

  toString(): string {
    return `${this.tag}${this.generation}:${this.texts.join('.')}`;
  }
}
