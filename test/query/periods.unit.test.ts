import { periodStarts } from '../../src/query/aggregate/periods';
import { range } from '../support/shop';

test.each([
  ['day', 'America/Havana', '2024-11-03T03:00Z', ['11-02T04:00', '11-03T04:00']],
  ['day', 'Atlantic/Azores', '2024-10-26T23:00Z', ['10-26T00:00', '10-27T00:00']],
  ['day', 'America/St_Johns', '2010-11-07T02:00Z', ['11-06T02:30', '11-07T02:30']],
  ['day', 'America/Santiago', '2024-04-07T02:00Z', ['04-06T03:00', '04-07T04:00']],
  ['month', 'America/Havana', '2020-11-01T03:00Z', ['10-01T04:00', '11-01T04:00']],
  [
    'hour',
    'Australia/Lord_Howe',
    '2024-04-06T14:00Z',
    ['04-06T14:00', '04-06T15:00', '04-06T15:30', '04-06T16:30'],
  ],
  [
    'hour',
    'Pacific/Chatham',
    '2024-04-06T13:15Z',
    ['04-06T13:15', '04-06T14:00', '04-06T14:15', '04-06T15:15'],
  ],
] as const)('a clock change gives each %s in %s one start', (unit, zone, from, expected) => {
  const times = range(12).map((i) => Date.parse(from) + i * 900_000);
  const starts = times.map((time) => periodStarts(unit, zone)(time));
  const shown = [...new Set(starts)].map((start) => new Date(start).toISOString().slice(5, 16));
  expect(shown).toEqual(expected);
  // The order in which records come must not matter.
  expect(times.map(periodStarts(unit, zone))).toEqual(starts);
  expect(times.toReversed().map(periodStarts(unit, zone))).toEqual(starts.toReversed());
});

test.each(['hour', 'day', 'year'] as const)('the first and last dates have a valid %s', (unit) => {
  for (const zone of ['UTC', 'Asia/Kolkata', 'America/Havana']) {
    for (const time of [-8.64e15, 8.64e15]) {
      expect(new Date(periodStarts(unit, zone)(time)).getTime()).toBeLessThanOrEqual(time);
    }
  }
});
