import { LISTS } from '../workloads/operations.js';
import { callersName, distinct, pivot, subjectOf } from './tables.js';

/**
 * A ratio and whether it keeps its bound, `{ atLeast }` or `{ atMost }`. It is shown in the
 * table `group`, row `subject`, column `goal`. Gives no target if a filter left out either side.
 */
export function target(place, ratio, { atLeast, atMost }) {
  if (!Number.isFinite(ratio)) return [];
  const met = atLeast === undefined ? ratio <= atMost : ratio >= atLeast;
  return [{ ...place, ratio, atLeast, atMost, met }];
}

export const BEST_PEER = { name: 'best peer', includes: ({ role }) => role === 'peer' };
export const HAND_WRITTEN = { name: 'hand-written', includes: ({ role }) => role === 'baseline' };
export const rivalNamed = (name) => ({ name, includes: ({ contender }) => contender === name });

/** The goal against the best peer: twice under load and on lists, and otherwise level. */
export const peerBound = ({ callers, operation }) =>
  callers > 1 || LISTS.includes(operation) ? 2 : 1;

const MEASURES = {
  throughput: { name: 'Throughput', best: Math.max, side: 'atLeast' },
  serverMicroseconds: { name: 'Server time', best: Math.min, side: 'atMost' },
};

/**
 * Sets each result of `contender` against the best of its rivals at the same operation.
 * `bound` is a number, or a function of the result that gives a number or, for no target, nothing.
 */
export function targetsAgainst(results, { contender, rival, measure = 'throughput', bound }) {
  const { name, best, side } = MEASURES[measure];
  return results
    .filter((result) => result.contender === contender)
    .flatMap((own) => {
      const limit = typeof bound === 'function' ? bound(own) : bound;
      const rivals = results
        .filter((other) => other.callers === own.callers && subjectOf(other) === subjectOf(own))
        .filter(rival.includes);
      if (limit === undefined || rivals.length === 0) return [];
      const place = {
        group: `${name}, ${callersName(own.callers)}`,
        subject: subjectOf(own),
        goal: `${contender} / ${rival.name}`,
      };
      const ratio = own[measure] / best(...rivals.map((other) => other[measure]));
      return target(place, ratio, { [side]: limit });
    });
}

/** Rounds away from the bound's good side, so that a miss never reads as the bound itself. */
export function ratioText({ ratio, atLeast }) {
  const round = atLeast === undefined ? Math.ceil : Math.floor;
  return `${(round(ratio * 100) / 100).toFixed(2)}×`;
}

function verdict(result) {
  const bound = result.atLeast === undefined ? `≤ ${result.atMost}` : `≥ ${result.atLeast}`;
  return `${ratioText(result)} (${bound}) ${result.met ? 'met' : 'missed'}`;
}

export const targetTables = (targets) =>
  distinct(targets.map(({ group }) => group)).map((group) =>
    pivot(
      `Targets. ${group}`,
      targets.filter((other) => other.group === group),
      { row: ({ subject }) => subject, column: ({ goal }) => goal, cell: verdict },
    ),
  );
