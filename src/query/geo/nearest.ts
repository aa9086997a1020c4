/** Reads an index on a point outwards from a centre. */
import { distance, EARTH_RADIUS, RADIANS, type Point } from '../../common/point';
import { justAfter } from '../../indexes/btree/cursor';
import type { IndexReader } from '../../indexes/btree/subtree';
import { END, lastPart, NULL_PART } from '../../indexes/member';
import { GRID_SIZE, pointCode, pointOfCode, shareBefore } from '../../schema/codec/cell-code';
import { numberOfPart, numberPart } from '../../schema/codec/sortable-text';
import type { Row } from '../../schema/codec/types';
import { valueAt } from '../../schema/paths';
import type { Branch } from '../condition';
import type { KeyStream } from '../key-stream';
import type { Order } from '../order';
import type { QuerySchema } from '../query-schema';
import { intersect, type ValueRange, type ValueRanges } from '../ranges';
import type { Near } from './areas';
import {
  childrenOf,
  distanceToCell,
  joinRanges,
  rangeOfCell,
  TOLERANCE,
  WORLD,
  type Cell,
} from './cells';

/** An order by distance. It goes by a point's place in the grid, which an index member gives too. */
export interface Nearness extends Near {
  readonly kind: 'distance';
  partOf(row: Row): string;
}

const HALF_WAY_ROUND = Math.PI * EARTH_RADIUS;
/** No more cells than this are split before they are read. At a pole, all of a row touch one point. */
const MAX_SPLIT = 8;
/** The members that are read from a cell at first, and at most. */
const [FIRST_READ, LARGEST_READ] = [128, 4096];
/** Cells that are read together share the limits of at most this many. */
const SHARED_READS = 3;

/** The order of a filter whose every alternative is `near` the same point. */
export function nearestFirst(schema: QuerySchema, branches: readonly Branch[]): Order | undefined {
  const nearIn = (branch: Branch) => branch.filter(({ test, negated }) => test?.near && !negated);
  for (const { column, test } of nearIn(branches[0] ?? [])) {
    const { centre } = test!.near!;
    const reaches = branches.map((branch) =>
      nearIn(branch).find(
        (one) => one.column === column && distance(one.test!.near!.centre, centre) === 0,
      ),
    );
    if (reaches.includes(undefined)) continue;
    const partOf = (row: Row) => {
      const point = valueAt(row, column.path) as Point | null | undefined;
      return point ? numberPart(distance(centre, pointOfCode(pointCode(point)))) : NULL_PART;
    };
    const within = Math.max(...reaches.map((one) => one!.test!.near!.within));
    const computed = { kind: 'distance', centre, within, partOf } as const;
    return [{ ...column, descending: false, computed }, ...schema.idOrder];
  }
  return undefined;
}

/** A cell that has not been read to its end. */
interface OpenCell extends Cell {
  /** None of its points is nearer than this. */
  readonly distance: number;
  /** The members before this have been read. */
  readonly from: string;
  /** How many members to read from it at once. */
  readonly limit: number;
}

interface Candidate {
  readonly distance: number;
  readonly member: string;
}

const keyOf = (one: Candidate) => numberPart(one.distance) + END + lastPart(one.member);
const byKey = (a: Candidate, b: Candidate) =>
  a.distance - b.distance || (lastPart(a.member) < lastPart(b.member) ? -1 : 1);

/**
 * The sort keys of a tree's points, nearest first. Each round reads the cells that could hold one of
 * the points that are wanted. A cell that proves crowded is split, so that only its near part is read on.
 */
export class NearestStream implements KeyStream {
  private cells: OpenCell[];
  /** The points that are nearer than every open cell, in order. */
  private readonly ready: Candidate[] = [];
  /** The other points that have been read. Most are never wanted, so they are not kept sorted. */
  private candidates: Candidate[] = [];
  /** How far the last round looked. */
  private radius = 0;
  private readonly afterDistance: number;

  constructor(
    private readonly tree: IndexReader,
    private readonly near: Near,
    /** The only ranges that can match, and what else a member's point must pass. */
    private readonly ranges: ValueRanges,
    private readonly mayPass: (part: string) => boolean,
    private readonly after: string | undefined,
  ) {
    this.cells = [{ ...WORLD, distance: 0, from: '', limit: FIRST_READ }];
    this.afterDistance =
      after === undefined ? -1 : numberOfPart(after.slice(0, after.indexOf(END)));
  }

  async take(count: number): Promise<string[]> {
    while (this.ready.length < count && this.cells.length > 0) {
      const last = this.distanceOfCandidate(count - this.ready.length - 1);
      const further = this.radius > 0 ? this.radius * 2 : await this.guessRadius(count);
      this.radius = Math.max(last ?? further, this.frontier(), TOLERANCE);
      await this.read(this.takeCellsWithin(this.radius));
      this.settle();
    }
    return this.ready.splice(0, count).map(keyOf);
  }

  /** No unread point is nearer than this. */
  private frontier(): number {
    return this.cells.reduce((least, cell) => Math.min(least, cell.distance), Infinity);
  }

  private distanceOfCandidate(rank: number): number | undefined {
    if (rank >= this.candidates.length) return undefined;
    return Float64Array.from(this.candidates, (one) => one.distance).sort()[rank];
  }

  /** Moves the candidates that no unread point can come before to `ready`. */
  private settle(): void {
    const frontier = this.frontier();
    const final = this.candidates.filter((one) => one.distance < frontier);
    this.candidates = this.candidates.filter((one) => one.distance >= frontier);
    for (const one of final.sort(byKey)) this.ready.push(one);
  }

  /** The radius that should hold enough points, by the area of the page that has the centre. */
  private async guessRadius(count: number): Promise<number> {
    const { centre } = this.near;
    const page = await this.tree.pageAround(pointCode(centre));
    const share = shareBefore(page.max) - shareBefore(page.min);
    const area = share * 2 * HALF_WAY_ROUND ** 2 * Math.cos(centre.latitude * RADIANS);
    return Math.hypot(
      Math.max(this.afterDistance, 0),
      Math.sqrt((count * area) / page.size / Math.PI),
    );
  }

  /** Takes out the cells that reach into a circle, after splitting them down to its size. */
  private takeCellsWithin(radius: number): OpenCell[] {
    const isLarge = ({ side }: Cell) =>
      side > 1 && (side / GRID_SIZE) * HALF_WAY_ROUND > radius * 1.5;
    let next = this.cells;
    this.cells = [];
    for (;;) {
      const taken: OpenCell[] = [];
      for (const cell of next) (cell.distance > radius ? this.cells : taken).push(cell);
      if (taken.length > MAX_SPLIT || !taken.some(isLarge)) return taken;
      next = taken.flatMap((cell) =>
        isLarge(cell) ? this.split(cell, cell.from, cell.limit) : cell,
      );
    }
  }

  private split(cell: Cell, from: string, limit: number): OpenCell[] {
    const { centre, within } = this.near;
    const open: OpenCell[] = [];
    for (const child of cell.side === 1 ? [cell] : childrenOf(cell)) {
      const distance = distanceToCell(centre, child);
      if (distance > within || this.isPassed(child)) continue;
      open.push({ column: child.column, row: child.row, side: child.side, distance, from, limit });
    }
    return open;
  }

  /** Whether all of a cell comes before the cursor. Its farthest point is the nearest to the antipode. */
  private isPassed(cell: Cell): boolean {
    if (this.after === undefined) return false;
    const { latitude, longitude } = this.near.centre;
    const antipode = { latitude: -latitude, longitude: longitude + (longitude > 0 ? -180 : 180) };
    return HALF_WAY_ROUND - distanceToCell(antipode, cell) < this.afterDistance;
  }

  /** What is still to be read of a cell. */
  private rangeOf(cell: OpenCell): ValueRange {
    const { min, max } = rangeOfCell(cell);
    return { min: min > cell.from ? min : cell.from, max };
  }

  /** Reads cells as one list of ranges, since neighbours often join up and then take one command. */
  private async read(cells: readonly OpenCell[]): Promise<void> {
    const unread = cells.map((cell) => this.rangeOf(cell));
    const ranges = intersect(joinRanges(unread), this.ranges);
    if (ranges.length === 0) return;
    const largest = Math.max(...cells.map((cell) => cell.limit));
    const limit = Math.min(largest * Math.min(cells.length, SHARED_READS), LARGEST_READ);
    const members = await this.tree.read(ranges, false, limit);
    for (const member of members) this.addCandidate(member);
    if (members.length < limit) return;
    const last = members.at(-1)!;
    const crowded = cells.find((_, i) => unread[i].min <= last && last < unread[i].max)!;
    const nextLimit = Math.min(crowded.limit * 2, LARGEST_READ);
    this.cells.push(...this.split(crowded, justAfter(last), nextLimit));
    // Each of the rest is read alone, so that crowded cells do not take a round trip each.
    const rest = cells.filter((_, i) => unread[i].min > last);
    await Promise.all(rest.map((cell) => this.read([cell])));
  }

  private addCandidate(member: string): void {
    const { near, after, afterDistance } = this;
    const one = { distance: distance(near.centre, pointOfCode(member)), member };
    const isLater =
      one.distance === afterDistance ? keyOf(one) > after! : one.distance > afterDistance;
    if (isLater && this.mayPass(member)) this.candidates.push(one);
  }
}
