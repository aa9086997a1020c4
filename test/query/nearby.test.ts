import { setTimeout as sleep } from 'node:timers/promises';
import { distance, Entity, Field, Index, PartitionKey, PrimaryKey } from 'keywright';
import { buildEntities } from '../../src/schema/build/entities';
import { define } from '../schema/define';
import { seeded } from '../support/random';
import { collect, ids, range } from '../support/shop';
import { sandbox } from '../support/store';
import { measuredStore } from './cost';
import { allPages } from './random-queries';

function defineShop(options = {}) {
  @Entity('shop', options)
  @Index(['open', 'location'])
  class Shop {
    @PrimaryKey({ tag: 1 }) id: number;
    @Field({ tag: 2 }) open: boolean;
    @Index() @Field({ tag: 3 }) rank: number;
    @Index() @Field({ tag: 4, type: 'point', nullable: true }) location: any;
  }
  return Shop;
}

const at = (latitude, longitude) => ({ latitude, longitude });
const SPOTS = [
  at(90, 0),
  at(-90, 45),
  at(0, 180),
  at(12, -180),
  at(0, 0),
  at(48.85, 2.35),
  at(89.99, -170),
];

/** The haversine formula, which shares nothing with the source. */
function metres(a, b) {
  const half = (degrees) => Math.sin((degrees * Math.PI) / 360) ** 2;
  const cos = ({ latitude }) => Math.cos((latitude * Math.PI) / 180);
  const h = half(b.latitude - a.latitude) + cos(a) * cos(b) * half(b.longitude - a.longitude);
  return 2 * 6_371_008.8 * Math.asin(Math.sqrt(Math.min(h, 1)));
}

function randomPoint(random) {
  const spot = random.pick(SPOTS);
  if (random.chance(0.2)) return spot;
  const spread = random.pick([1e-5, 0.01, 1, 180]);
  const moved = (value) => value + (random.int(2e6) / 1e6 - 1) * spread;
  const latitude = moved(spot.latitude);
  return at(
    Math.asin(Math.sin((latitude * Math.PI) / 180)) * 57.29577,
    ((moved(spot.longitude) + 540) % 360) - 180,
  );
}

function inBox({ latitude, longitude }, { south, west, north, east }) {
  if (latitude < south || latitude > north) return false;
  const within = (one) => (west <= east ? one >= west && one <= east : one >= west || one <= east);
  return (
    Math.abs(latitude) === 90 ||
    within(longitude) ||
    (Math.abs(longitude) === 180 && within(-longitude))
  );
}

test('distance agrees with the haversine formula', () => {
  const random = seeded(1);
  for (let round = 0; round < 2000; round++) {
    const [a, b] = [randomPoint(random), randomPoint(random)];
    expect(Math.abs(distance(a, b) - metres(a, b))).toBeLessThan(metres(a, b) < 1e7 ? 1e-5 : 0.5);
  }
  expect(distance(at(0, 0), at(90, 0))).toBeCloseTo(10_007_557, 0);
});

test.each([
  ['hash', 'standalone', {}, 16],
  ['protobuf in partitions', 'cluster', { storage: 'protobuf', partitions: 3 }, undefined],
])('near and box agree with brute force: %s', async (name, topology, options, pageSize) => {
  const random = seeded(Number(process.env.KEYWRIGHT_SEED ?? 1) * 100 + name.length);
  const Shop = defineShop(options);
  const store = await (await sandbox(topology)).open([Shop], { policy: { pageSize } });
  const shops: any = store.repository(Shop);
  const rows = range(900).map((id) => ({
    id,
    open: random.chance(0.6),
    rank: random.int(40),
    location: id < 300 ? SPOTS[5] : random.chance(0.05) ? null : randomPoint(random),
  }));
  await shops.insertMany(rows);
  expect(await shops.findByIds(ids(rows))).toEqual(rows);
  const located = rows.filter(({ location }) => location);

  for (let round = 0; round < 70; round++) {
    const others = random.pick([
      {},
      { open: true },
      { open: { in: [true, false] } },
      { rank: random.int(40) },
    ]);
    const some = located.filter(
      (row) => (others.open !== true || row.open) && (others.rank ?? row.rank) === row.rank,
    );
    const near = randomPoint(random);
    const within = random.pick([undefined, 0.5, 2000, 3e5, 1.5e7, 3e7]);
    const where = { ...others, location: { near, within } };
    const inside = some.filter(({ location }) => distance(near, location) <= (within ?? Infinity));
    const expected = inside.map(({ location }) => distance(near, location)).sort((a, b) => a - b);
    const limit = random.pick([1, 10, 1000]);
    const all = await shops.find({ where });
    expect({ where, ids: ids(all).sort() }).toEqual({ where, ids: ids(inside).sort() });
    const off = all.filter(
      ({ location }, i) => Math.abs(distance(near, location) - expected[i]) > 1e-5,
    );
    expect({ where, off }).toEqual({ where, off: [] });
    expect({ where, ids: ids(await shops.find({ where, limit })) }).toEqual({
      where,
      ids: ids(all).slice(0, limit),
    });
    if (round % 4 === 0) {
      expect(ids(await allPages(shops, { where, select: ['rank'] }, 90))).toEqual(ids(all));
      expect(ids(await collect(shops.iterate({ where })))).toEqual(ids(all));
      expect(await shops.count({ where })).toBe(all.length);
    }

    const [one, other] = [randomPoint(random), randomPoint(random)];
    const [south, north] = [one.latitude, other.latitude].sort((a, b) => a - b);
    const box = { south, north, west: one.longitude, east: other.longitude };
    const boxed = await shops.find({
      where: { ...others, location: { box } },
      orderBy: { id: 'asc' },
    });
    expect({ box, ids: ids(boxed) }).toEqual({
      box,
      ids: ids(some.filter(({ location }) => inBox(location, box))),
    });
    const outside = await shops.count({ where: { NOT: { location: { box } } }, scan: true });
    expect(outside).toBe(
      rows.length - located.filter(({ location }) => inBox(location, box)).length,
    );
  }
  expect((await store.check()).problems).toEqual([]);
});

test('the nearest ten cost about the same in a city, at sea and in a wide radius', async () => {
  const Shop = defineShop();
  const { store, measure, close } = await measuredStore([Shop]);
  try {
    const random = seeded(3);
    const shops = store.repository(Shop);
    const inCity = () => at(48.8 + random.int(1e5) / 1e6, 2.3 + random.int(1e5) / 1e6);
    await shops.insertMany(
      range(12_000).map((id) => ({ id, open: id % 50 === 0, rank: 0, location: inCity() })),
    );
    for (const near of [inCity(), at(40, -30)]) {
      for (const where of [
        { location: { near } },
        { open: true, location: { near, within: 1e7 } },
      ]) {
        const { result, loads, commands } = await measure(() => shops.find({ where, limit: 10 }));
        expect([result.length, loads]).toEqual([10, 10]);
        expect(commands).toBeLessThan(200);
      }
    }
    const where = { location: { near: inCity(), within: 700 } };
    const { result, loads } = await measure(() => shops.count({ where }));
    expect(loads).toBe(result);
    expect((await shops.explain({ where })).branches).toMatchObject([
      { index: 'location', access: 'cells' },
    ]);
  } finally {
    await close();
  }
});

test('a bulk change by near needs a radius', async () => {
  const Shop = defineShop();
  const shops = (await (await sandbox()).open([Shop])).repository(Shop);
  await shops.insertMany(SPOTS.map((location, id) => ({ id, open: true, rank: 0, location })));
  const near = SPOTS[5];
  const unbounded = { where: { open: true, location: { near, within: undefined } } };
  await expect(shops.deleteMany(unbounded)).rejects.toThrow('near without within');
  await expect(shops.updateMany(unbounded, { rank: 1 })).rejects.toThrow('near without within');
  expect(await shops.deleteMany({ where: { location: { near, within: 1000 } } })).toBe(1);
  expect(await shops.count()).toBe(SPOTS.length - 1);
});

test('a point moves, expires and stays in its tenant', async () => {
  const Shop: any = defineShop();
  PartitionKey({ type: String, tag: 9 })(Shop.prototype, 'tenant');
  const store = await (await sandbox()).open([Shop]);
  const [a, b]: any[] = ['a', 'b'].map((key) => store.scope(key).repository(Shop));
  const shop = (id, longitude) => ({ id, open: true, rank: 0, location: at(0, longitude) });
  await a.insertMany([shop(1, 1), shop(2, 3)]);
  await b.insert(shop(1, 2));
  await a.insert(shop(3, 0), { ttl: 0.03 });
  await a.update(1, { location: at(0, 4) });
  await sleep(50);
  const where = { location: { near: at(0, 0) } };
  expect(ids(await a.find({ where }))).toEqual([2, 1]);
  const everyone = await allPages(store.acrossScopes().repository(Shop), { where }, 1);
  expect(everyone.map(({ tenant, id }) => tenant + id)).toEqual(['b1', 'a2', 'a1']);
  expect((await store.check()).problems).toEqual([]);
});

test.each([
  [{ near: at(91, 0) }, 'latitude from -90 to 90'],
  [{ near: at(0, 181) }, 'longitude from -180 to 180'],
  [{ near: at(NaN, 0) }, 'latitude'],
  [{ near: { lat: 1, lng: 2 } }, 'latitude and a longitude'],
  [{ near: at(0, 0), within: -1 }, 'metres'],
  [{ near: at(0, 0), within: '5km' }, 'metres'],
  [{ within: 5 }, 'no `near`'],
  [{ box: { south: 1, north: 0, west: 0, east: 1 } }, 'swap them'],
  [{ box: { south: 1, north: 2 } }, 'south, west, north and east'],
  [{ box: { south: 0, north: 1, west: 0, east: 200 } }, "east of shop.location's box must"],
  [at(1, 2), 'near: point'],
])('the filter %j is refused', async (location, advice) => {
  const Shop = defineShop();
  const shops: any = (await (await sandbox()).open([Shop])).repository(Shop);
  await expect(shops.find({ where: { location } })).rejects.toThrow(advice);
});

test.each([
  ['put it last', Index(['place', 'id'])],
  ['remove `unique`', Index(['place'], { unique: true })],
])('an index on a point is refused with "%s"', (advice, index) => {
  expect(() => buildEntities([define({ place: { type: 'point' } }, { on: [index] })])).toThrow(
    advice,
  );
});
