import { LISTS } from '../workloads/operations.js';
import { callersName, distinct, pivot, rowName } from './tables.js';

/**
 * A ratio with its bound, `{ atLeast }` or `{ atMost }`, and whether the bound is met. `position`
 * is the `{ table, row, column }` that shows it. Returns a list of one target, or an empty list
 * if a command-line filter left out either side of the ratio.
 */
export function target(position, ratio, { atLeast, atMost }) {
  if (!Number.isFinite(ratio)) return [];
  const met = atLeast === undefined ? ratio <= atMost : ratio >= atLeast;
  return [{ ...position, ratio, atLeast, atMost, met }];
}

// A rival selects the results that a contender is compared with.
export const BEST_PEER = { name: 'best peer', includes: ({ role }) => role === 'peer' };
export const HAND_WRITTEN = { name: 'hand-written', includes: ({ role }) => role === 'baseline' };
export const rivalNamed = (name) => ({ name, includes: ({ contender }) => contender === name });

/** The throughput target against the best peer, on loopback. */
export function peerBound({ callers, operation }) {
  const lookup = operation === 'getByEmail';
  if (callers > 1) return lookup ? 3 : 2;
  return lookup || LISTS.includes(operation) ? 1.5 : 1;
}

/** The same across a network, where only a saved round trip can gain much. */
export function networkBound({ operation }) {
  return ['getByEmail', 'patch'].includes(operation) ? 1.8 : LISTS.includes(operation) ? 1.7 : 1;
}

const MEASURES = {
  throughput: { name: 'Throughput', best: Math.max, boundKind: 'atLeast' },
  serverMicroseconds: { name: 'Server time', best: Math.min, boundKind: 'atMost' },
};

/** Divides each result of `contender` by its best rival's, at the same operation and callers. */
export function ratiosAgainst(results, { contender, rival, measure = 'throughput' }) {
  const { name, best } = MEASURES[measure];
  return results
    .filter((result) => result.contender === contender)
    .flatMap((result) => {
      const rivals = results
        .filter((other) => other.callers === result.callers && rowName(other) === rowName(result))
        .filter(rival.includes);
      if (rivals.length === 0) return [];
      return {
        table: `${name}, ${callersName(result.callers)}`,
        row: rowName(result),
        column: `${contender} / ${rival.name}`,
        ratio: result[measure] / best(...rivals.map((other) => other[measure])),
        result,
      };
    });
}

/**
 * The ratios of `ratiosAgainst` as targets. `bound` is a number, or a function of the result that
 * returns a number, or `undefined` where there is no target.
 */
export function targetsAgainst(results, { contender, rival, measure = 'throughput', bound }) {
  const { boundKind } = MEASURES[measure];
  const ratios = ratiosAgainst(results, { contender, rival, measure });
  return ratios.flatMap(({ ratio, result, ...position }) => {
    const limit = typeof bound === 'function' ? bound(result) : bound;
    return limit === undefined ? [] : target(position, ratio, { [boundKind]: limit });
  });
}

/** Rounds towards the worse value, so that a near miss is never shown as equal to its bound. */
export function formatRatio({ ratio, atMost }) {
  const round = atMost === undefined ? Math.floor : Math.ceil;
  return `${(round(ratio * 100) / 100).toFixed(2)}×`;
}

/** A target's bound and whether it is met, such as `(≥ 2) met`. */
export function formatVerdict({ atLeast, atMost, met }) {
  const bound = atLeast === undefined ? `≤ ${atMost}` : `≥ ${atLeast}`;
  return `(${bound}) ${met ? 'met' : 'missed'}`;
}

/** Lays targets out in the tables that they name. `cell` formats one target. */
export const targetTables = (targets, cell) =>
  distinct(targets.map(({ table }) => table)).map((title) =>
    pivot(
      title,
      targets.filter(({ table }) => table === title),
      { row: ({ row }) => row, column: ({ column }) => column, cell },
    ),
  );
