// Zipfian ranks, by the closed form of Gray and others (SIGMOD 1994) that YCSB uses.
import { scramble } from './draw.js';

const THETA = 0.99;
const EXACT_TERMS = 10_000;

/** The sum of n ** -THETA for n from 1 to `count`. An integral stands in for the long tail. */
function zeta(count) {
  const exact = Math.min(count, EXACT_TERMS);
  let sum = 0;
  for (let n = 1; n <= exact; n++) sum += n ** -THETA;
  const integral = (n) => (n + 0.5) ** (1 - THETA) / (1 - THETA);
  return sum + integral(count) - integral(exact);
}

/** Returns a function from a uniform number in [0, 1) to a rank below `count`. 0 is the most likely. */
export function zipfian(count) {
  const [total, firstTwo] = [zeta(count), zeta(2)];
  const eta = (1 - (2 / count) ** (1 - THETA)) / (1 - firstTwo / total);
  return (uniform) => {
    if (uniform * total < firstTwo) return uniform * total < 1 ? 0 : 1;
    return Math.floor(count * (1 - eta * (1 - uniform)) ** (1 / (1 - THETA)));
  };
}

/** What YCSB calls `zipfian`: ranks among ten billion items, hashed to numbers below `count`. */
export function scrambledZipfian(count) {
  const rankOf = zipfian(1e10);
  return (uniform) => {
    const rank = rankOf(uniform);
    return scramble(rank % 2 ** 32, 1 + Math.floor(rank / 2 ** 32)) % count;
  };
}
