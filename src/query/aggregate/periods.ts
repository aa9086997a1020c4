/** The hours, days and longer periods of a time zone. */
import { DateTime, IANAZone } from 'luxon';

export const TIME_UNITS = ['hour', 'day', 'week', 'month', 'quarter', 'year'] as const;
export type TimeUnit = (typeof TIME_UNITS)[number];

export function isTimeZone(name: unknown): boolean {
  return typeof name === 'string' && IANAZone.isValidZone(name);
}

/** Gives the start of the period that holds a time. It asks the zone's rules once for each period. */
export function periodStarts(unit: TimeUnit, timeZone: string): (time: number) => number {
  const zone = IANAZone.create(timeZone);
  const known: { start: number; end: number }[] = [];
  return (time) => {
    let [low, high] = [0, known.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (known[middle].end <= time) low = middle + 1;
      else high = middle;
    }
    if (low < known.length && known[low].start <= time) return known[low].start;
    const local = DateTime.fromMillis(time, { zone });
    const period = { start: local.startOf(unit).toMillis(), end: local.endOf(unit).toMillis() + 1 };
    // The first and last dates that there are lie in periods that reach past them.
    if (!(period.start <= time && time < period.end))
      return period.start <= time ? period.start : time;
    known.splice(low, 0, period);
    return period.start;
  };
}
