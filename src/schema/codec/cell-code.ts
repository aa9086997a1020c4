/**
 * A point as a part of an index member: its column and row in a grid of 2^48 by 2^48 over longitude and
 * latitude, with their bits interleaved. The points in any cell of a quadtree are then one range.
 */
import type { Point } from '../../common/point';

export const GRID_BITS = 48;
export const GRID_SIZE = 2 ** GRID_BITS;
/** A code's digits are base 64, from this character code up. Each has three bits of either axis. */
const ZERO = 0x30;
const HALF = 2 ** (GRID_BITS / 2);
const DIGITS_IN_HALF = GRID_BITS / 6;
/** Three bits, with a zero before each. */
const SPREAD = [0, 1, 4, 5, 16, 17, 20, 21];

const toGrid = (share: number) => Math.min(Math.floor(share * GRID_SIZE), GRID_SIZE - 1);
export const columnOf = (longitude: number) => toGrid((longitude + 180) / 360);
export const rowOf = (latitude: number) => toGrid((latitude + 90) / 180);
export const longitudeAt = (column: number) => (column / GRID_SIZE) * 360 - 180;
export const latitudeAt = (row: number) => (row / GRID_SIZE) * 180 - 90;

function halfCode(column: number, row: number): string {
  let code = '';
  for (let shift = (DIGITS_IN_HALF - 1) * 3; shift >= 0; shift -= 3) {
    code += String.fromCharCode(
      ZERO + SPREAD[(column >> shift) & 7] * 2 + SPREAD[(row >> shift) & 7],
    );
  }
  return code;
}

export function gridCode(column: number, row: number): string {
  return (
    halfCode(Math.floor(column / HALF), Math.floor(row / HALF)) +
    halfCode(column % HALF, row % HALF)
  );
}

export function pointCode({ latitude, longitude }: Point): string {
  return gridCode(columnOf(longitude), rowOf(latitude));
}

/** The point that starts at some place in a member. It is within a micrometre of the stored one. */
export function pointOfCode(text: string, start = 0): Point {
  const gather = (bits: number) => (bits & 1) | ((bits >> 1) & 2) | ((bits >> 2) & 4);
  let column = 0;
  let row = 0;
  for (let at = start; at < start + DIGITS_IN_HALF * 2; at++) {
    const digit = text.charCodeAt(at) - ZERO;
    column = column * 8 + gather(digit >> 1);
    row = row * 8 + gather(digit);
  }
  return { latitude: latitudeAt(row), longitude: longitudeAt(column) };
}

/** The code that follows one. The last has none. */
export function nextCode(code: string): string | undefined {
  let at = code.length - 1;
  while (at >= 0 && code.charCodeAt(at) === ZERO + 63) at--;
  if (at < 0) return undefined;
  const next = code.slice(0, at) + String.fromCharCode(code.charCodeAt(at) + 1);
  return next.padEnd(code.length, String.fromCharCode(ZERO));
}

/** The share of the grid whose codes sort before some text. */
export function shareBefore(text: string): number {
  let share = 0;
  for (let at = Math.min(text.length, DIGITS_IN_HALF) - 1; at >= 0; at--) {
    share = (share + Math.min(Math.max(text.charCodeAt(at) - ZERO, 0), 64)) / 64;
  }
  return share;
}
