// The nearest places by hand: GEOSEARCH with ASC and COUNT, then auto-pipelined loads.
import { requireProject } from '../harness/project.js';

const { Redis } = requireProject('ioredis');

const FIELDS = ['name', 'country', 'population', 'seat', 'latitude', 'longitude'];
/** Redis measures on a slightly larger sphere than the Earth's mean. */
const REDIS_METRE = 6_372_797.560856 / 6_371_008.8;
const WHOLE_EARTH = 21_000_000;
/** A search that finds too few is repeated with this many times the radius or the count. */
const GROWTH = 3;
/** About one place in six is a seat. */
const OVER_FETCH = 6;

/** The first radius: 50 km among 100,000 places, and as much wider as the places are sparser. */
const radiusFor = (places) => 50_000 * Math.sqrt(100_000 / places);

/** With `overFetch` the filter is checked on loaded records. Otherwise seats have their own geo key. */
export function open({ redis: { url, prefix }, records, overFetch }) {
  const redis = new Redis(url, { enableAutoPipelining: true });
  const placeKey = (id) => `${prefix}:place:${id}`;
  const [allKey, seatsKey] = [`${prefix}:places`, `${prefix}:seats`];

  async function get(id) {
    const values = await redis.hmget(placeKey(id), FIELDS);
    const [name, country, population, seat, latitude, longitude] = values;
    return {
      id: Number(id),
      name,
      country,
      population: Number(population),
      seat: seat === '1',
      location: { latitude: Number(latitude), longitude: Number(longitude) },
    };
  }
  const getAll = (ids) => Promise.all(ids.map(get));

  function insert({ id, location, seat, ...rest }) {
    const geoKeys = seat && !overFetch ? [allKey, seatsKey] : [allKey];
    return [
      redis.hset(placeKey(id), { ...rest, ...location, seat: Number(seat) }),
      ...geoKeys.map((key) => redis.geoadd(key, location.longitude, location.latitude, id)),
    ];
  }

  function idsWithin(key, { latitude, longitude }, count, radius) {
    const area = ['FROMLONLAT', longitude, latitude, 'BYRADIUS', radius, 'm'];
    return redis.geosearch(key, ...area, 'ASC', 'COUNT', count);
  }

  async function nearestIds(key, centre, count, firstRadius) {
    for (let radius = firstRadius; ; radius *= GROWTH) {
      const ids = await idsWithin(key, centre, count, radius);
      if (ids.length === count || radius > WHOLE_EARTH) return ids;
    }
  }

  const seatsRadius = radiusFor(records / OVER_FETCH);

  async function seatsByOverFetch(centre, limit) {
    const loaded = new Map();
    for (let count = limit * OVER_FETCH; ; count *= GROWTH) {
      const ids = await nearestIds(allKey, centre, count, radiusFor((records * limit) / count));
      for (const place of await getAll(ids.filter((id) => !loaded.has(id)))) {
        loaded.set(String(place.id), place);
      }
      const seats = ids.map((id) => loaded.get(id)).filter(({ seat }) => seat);
      if (seats.length >= limit || ids.length < count) return seats.slice(0, limit);
    }
  }

  return {
    insert: (place) => Promise.all(insert(place)),
    nearest: async (centre, limit) =>
      getAll(await nearestIds(allKey, centre, limit, radiusFor(records))),
    nearestWithin: async (centre, limit, metres) =>
      getAll(await idsWithin(allKey, centre, limit, metres * REDIS_METRE)),
    nearestSeats: overFetch
      ? seatsByOverFetch
      : async (centre, limit) => getAll(await nearestIds(seatsKey, centre, limit, seatsRadius)),
  };
}
