// The nearest places and a country's population, checked against brute force.
import assert from 'node:assert/strict';
import { sum } from '../harness/statistics.js';
import { cycle, scramble, times } from './draw.js';
import { loadAll, writeOperations } from './index-writes.js';
import { readPlaces } from './public-data.js';

export const NEAREST = 10;
export const WIDE_METRES = 500_000;
export const COUNTRY = 'US';

const EARTH_RADIUS = 6_371_008.8;
const RADIANS = Math.PI / 180;
/** Redis rounds a position to 0.6 m, which can swap places that are almost equally far. */
const TOLERANCE_METRES = 2;

function unitVector({ latitude, longitude }) {
  const [north, east] = [latitude * RADIANS, longitude * RADIANS];
  const ring = Math.cos(north);
  return { x: ring * Math.cos(east), y: ring * Math.sin(east), z: Math.sin(north) };
}

const chordSquared = (a, b) => (a.x - b.x) ** 2 + (a.y - b.y) ** 2 + (a.z - b.z) ** 2;
const metresOf = (squared) => 2 * EARTH_RADIUS * Math.asin(Math.sqrt(squared) / 2);

/** The distances to the nearest of some vectors, found by looking at every one. */
function nearestDistances(centre, vectors) {
  let least = [];
  for (const vector of vectors) {
    const squared = chordSquared(centre, vector);
    if (least.length === NEAREST && squared >= least[NEAREST - 1]) continue;
    least = [...least, squared].sort((a, b) => a - b).slice(0, NEAREST);
  }
  return least.map(metresOf);
}

export function createWorkload(client, { records }) {
  const places = readPlaces(records);
  const vectors = places.map(({ location }) => unitVector(location));
  const draw = cycle(records);

  /** Somewhere within a few kilometres of a place, so that callers ask from where people live. */
  function drawCentre() {
    const { id, location } = places[draw()];
    const shift = (salt) => (scramble(id, salt) / 2 ** 32 - 0.5) / 10;
    return {
      latitude: location.latitude + shift(1),
      longitude: Math.max(-180, Math.min(location.longitude + shift(2), 180)),
    };
  }

  function nearest(call, { within = Infinity, matches = () => true } = {}) {
    const matching = vectors.filter((_, id) => matches(places[id]));
    const checkOne = ({ input, answer }) => {
      const centre = unitVector(input);
      const expected = nearestDistances(centre, matching).filter((metres) => metres <= within);
      assert.equal(answer.length, expected.length);
      assert.equal(new Set(answer.map(({ id }) => id)).size, expected.length);
      answer.forEach((place, rank) => {
        assert.deepEqual({ ...place }, places[place.id]);
        assert.ok(matches(place), 'A place does not pass the filter.');
        const metres = metresOf(chordSquared(centre, vectors[place.id]));
        assert.ok(Math.abs(metres - expected[rank]) < TOLERANCE_METRES, 'A nearer place exists.');
      });
    };
    return {
      prepare: (count) => times(count, drawCentre),
      call,
      check: (samples) => samples.forEach(checkOne),
    };
  }

  const inCountry = places.filter(({ country }) => country === COUNTRY);
  const population = sum(inCountry.map((place) => place.population));
  const total = (call) => ({
    prepare: (count) => times(count, () => COUNTRY),
    call,
    check: (samples) => samples.forEach(({ answer }) => assert.equal(answer, population)),
  });

  return {
    load: () => loadAll(client, places),
    operations: {
      nearest: nearest((centre) => client.nearest(centre, NEAREST)),
      nearestWide: nearest((centre) => client.nearestWithin(centre, NEAREST, WIDE_METRES), {
        within: WIDE_METRES,
      }),
      nearestFiltered: nearest((centre) => client.nearestSeats(centre, NEAREST), {
        matches: ({ seat }) => seat,
      }),
      sum: total((country) => client.sum(country)),
      sumByIterate: total((country) => client.sumByIterate(country)),
      ...writeOperations(client, places, ['location', 'population']),
    },
  };
}
