/** ISO 8601 text for dates. `Date`'s own methods would cost as much as the rest of a record. */

const DAY = 86_400_000;
/** Days from 1 March of year 0 to 1970. Years that start in March end with their leap day. */
const EPOCH = 719_468;
const DAYS_IN_400_YEARS = 146_097;
const YEAR_1000 = -30_610_224_000_000;
const YEAR_10000 = 253_402_300_800_000;
const SHAPE = /^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/;
const ZERO = 48;

const daysBeforeYear = (year: number) =>
  365 * year + (year >> 2) - ((year / 100) | 0) + ((year / 400) | 0);
const daysBeforeMonth = (fromMarch: number) => ((153 * fromMarch + 2) / 5) | 0;
const digit = (value: number, place: number) => ZERO + (((value / place) | 0) % 10);
const pair = (text: string, at: number) =>
  (text.charCodeAt(at) - ZERO) * 10 + text.charCodeAt(at + 1) - ZERO;

/** The same text as `toISOString`. */
export function dateToText(time: number): string {
  if (!(time >= YEAR_1000 && time < YEAR_10000)) return new Date(time).toISOString();
  const sinceEpoch = Math.floor(time / DAY);
  const ms = (time - sinceEpoch * DAY) | 0;
  const days = sinceEpoch + EPOCH;
  let year = (((days + 2) * 400) / DAYS_IN_400_YEARS) | 0;
  if (daysBeforeYear(year) > days) year--;
  const dayOfYear = days - daysBeforeYear(year);
  const fromMarch = ((5 * dayOfYear + 2) / 153) | 0;
  const day = dayOfYear - daysBeforeMonth(fromMarch) + 1;
  const month = ((fromMarch + 2) % 12) + 1;
  if (month < 3) year++;
  const hour = (ms / 3_600_000) | 0;
  const minute = ((ms / 60_000) | 0) % 60;
  const second = ((ms / 1000) | 0) % 60;
  // prettier-ignore
  return String.fromCharCode(
    digit(year, 1000), digit(year, 100), digit(year, 10), digit(year, 1), 45,
    digit(month, 10), digit(month, 1), 45,
    digit(day, 10), digit(day, 1), 84,
    digit(hour, 10), digit(hour, 1), 58,
    digit(minute, 10), digit(minute, 1), 58,
    digit(second, 10), digit(second, 1), 46,
    digit(ms, 100), digit(ms, 10), digit(ms, 1), 90,
  );
}

/** The milliseconds of text that `dateToText` gives, or `undefined` for any other text. */
export function dateFromText(text: string): number | undefined {
  if (SHAPE.test(text)) {
    const month = pair(text, 5);
    const day = pair(text, 8);
    const hour = pair(text, 11);
    const minute = pair(text, 14);
    const second = pair(text, 17);
    if (month < 1 || month > 12 || day < 1 || hour > 23 || minute > 59 || second > 59) return;
    const year = pair(text, 0) * 100 + pair(text, 2) - (month < 3 ? 1 : 0);
    const fromMarch = (month + 9) % 12;
    const start = daysBeforeYear(year);
    const days = start + daysBeforeMonth(fromMarch) + day - 1;
    const end = month === 2 ? daysBeforeYear(year + 1) : start + daysBeforeMonth(fromMarch + 1);
    if (days >= end) return;
    const ms = pair(text, 20) * 10 + text.charCodeAt(22) - ZERO;
    return (days - EPOCH) * DAY + ((hour * 60 + minute) * 60 + second) * 1000 + ms;
  }
  const time = Date.parse(text);
  return !Number.isNaN(time) && dateToText(time) === text ? time : undefined;
}
