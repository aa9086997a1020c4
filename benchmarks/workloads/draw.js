const GOLDEN_SECTION = (Math.sqrt(5) - 1) / 2;

/** A fixed, well-mixed 32-bit number for each pair of whole numbers. */
export function scramble(serial, salt) {
  let bits = Math.imul(serial, 0x9e3779b1) + Math.imul(salt, 0x7feb352d);
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (bits ^ (bits >>> 16)) >>> 0;
}

const commonDivisor = (a, b) => (b === 0 ? a : commonDivisor(b, a % b));

/**
 * Returns a function that draws every number below `size` once before it repeats any, each far
 * from the last few. So calls in flight never share an argument, and none can be merged.
 */
export function cycle(size) {
  let step = Math.round(size * GOLDEN_SECTION);
  while (commonDivisor(step, size) !== 1) step++;
  let position = 0;
  return () => (position = (position + step) % size);
}

export const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
