/** The cells of a quadtree over longitude and latitude. Each is one range of an index on a point. */
import { distance, EARTH_RADIUS, RADIANS, type Point } from '../../common/point';
import { END, TOP } from '../../indexes/member';
import {
  columnOf,
  GRID_BITS,
  GRID_SIZE,
  gridCode,
  latitudeAt,
  longitudeAt,
  nextCode,
  rowOf,
} from '../../schema/codec/cell-code';
import type { ValueRange } from '../ranges';

/** A box of degrees. If its west is greater than its east, it lies across the 180th meridian. */
export interface Box {
  south: number;
  west: number;
  north: number;
  east: number;
}

/** A square of the grid: its first column and row, and its side, which is a power of two. */
export interface Cell {
  readonly column: number;
  readonly row: number;
  readonly side: number;
}

export const WORLD: Cell = { column: 0, row: 0, side: GRID_SIZE };
/** More than the grid and rounding can move a distance, in metres. */
export const TOLERANCE = 1e-5;
/** The most cells that cover one box. */
const MAX_CELLS = 32;

export function childrenOf({ column, row, side }: Cell): Cell[] {
  const half = side / 2;
  return [
    { column, row, side: half },
    { column, row: row + half, side: half },
    { column: column + half, row, side: half },
    { column: column + half, row: row + half, side: half },
  ];
}

export function rangeOfCell({ column, row, side }: Cell): ValueRange {
  const next = nextCode(gridCode(column + side - 1, row + side - 1));
  return { min: gridCode(column, row) + END, max: next === undefined ? TOP : next + END };
}

/** No point of a cell is nearer to `from` than this. */
export function distanceToCell(from: Point, { column, row, side }: Cell): number {
  const [west, east] = [longitudeAt(column), longitudeAt(column + side)];
  const [south, north] = [latitudeAt(row), latitudeAt(row + side)];
  if (from.longitude >= west && from.longitude <= east) {
    const gap = Math.max(south - from.latitude, from.latitude - north, 0);
    return gap * RADIANS * EARTH_RADIUS - TOLERANCE;
  }
  const apart = (edge: number) => 180 - Math.abs(Math.abs(edge - from.longitude) - 180);
  const longitude = apart(west) < apart(east) ? west : east;
  const to = (latitude: number) => distance(from, { latitude, longitude });
  // Along the nearest meridian of the cell, the distance has its one minimum at this latitude.
  const start = from.latitude * RADIANS;
  const best =
    Math.atan2(Math.sin(start), Math.cos(start) * Math.cos(apart(longitude) * RADIANS)) / RADIANS;
  const nearest =
    Math.abs(best) <= 90
      ? to(Math.min(Math.max(best, south), north))
      : Math.min(to(south), to(north));
  return nearest - TOLERANCE;
}

/** The smallest cells of one size of which a few cover a box that does not cross the 180th meridian. */
function cellsOver({ south, west, north, east }: Box): Cell[] {
  const corners = [columnOf(west), columnOf(east), rowOf(south), rowOf(north)];
  const span = Math.max(corners[1] - corners[0], corners[3] - corners[2], 1);
  for (let bits = Math.max(Math.floor(Math.log2(span / MAX_CELLS)), 0); ; bits++) {
    const side = 2 ** bits;
    const [left, right, bottom, top] = corners.map((at) => Math.floor(at / side));
    if ((right - left + 1) * (top - bottom + 1) > MAX_CELLS && bits < GRID_BITS) continue;
    const cells: Cell[] = [];
    for (let x = left; x <= right; x++) {
      for (let y = bottom; y <= top; y++) cells.push({ column: x * side, row: y * side, side });
    }
    return cells;
  }
}

/** Sorted ranges that hold every point of some boxes, but for the cells that `keep` refuses. */
export function cover(
  boxes: readonly Box[],
  keep: (cell: Cell) => boolean = () => true,
): ValueRange[] {
  return joinRanges(boxes.flatMap(cellsOver).filter(keep).map(rangeOfCell));
}

/** Sorts ranges, and joins those that touch. */
export function joinRanges(ranges: readonly ValueRange[]): ValueRange[] {
  const merged: ValueRange[] = [];
  for (const { min, max } of ranges.toSorted((a, b) => (a.min < b.min ? -1 : 1))) {
    const last = merged.at(-1);
    if (!last || last.max < min) merged.push({ min, max });
    else if (max > last.max) merged[merged.length - 1] = { min: last.min, max };
  }
  return merged;
}
