/** Calendar periods in UTC. A week starts on Monday. */
export type Period = 'hour' | 'day' | 'week' | 'month';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;

export const PERIODS: readonly Period[] = ['hour', 'day', 'week', 'month'];

function timeIn(period: Period, time: number, back: number): number {
  const date = new Date(time);
  switch (period) {
    case 'hour':
      return time - back * HOUR;
    case 'day':
      return time - back * DAY;
    case 'week':
      return time - (back * 7 + ((date.getUTCDay() + 6) % 7)) * DAY;
    case 'month':
      return date.setUTCMonth(date.getUTCMonth() - back, 1);
  }
}

/** What each name drops from the end of an ISO date, such as `:00:00.000Z` for an hour. */
const DROPPED: Record<Period, number> = { hour: 11, day: 14, week: 14, month: 17 };

/** The name of the period `back` periods before that of `time`, such as `2026-03-09`. */
export function periodName(period: Period, time: number, back = 0): string {
  const name = new Date(timeIn(period, time, back)).toISOString().slice(0, -DROPPED[period]);
  return period === 'week' ? `${name}W` : name;
}
