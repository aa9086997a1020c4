/** Random writes through several stores and class versions, while servers lose data. */
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { Index, ManyToOne, RESET_CHANNEL, Store } from 'keywright';
import { define } from '../schema/define';
import { seeded } from '../support/random';
import { startCluster, startRedis, until } from '../support/servers';
import { locateSlot } from '../support/slots';
import { afterTest } from '../support/store';
import { SCALE } from './workload';
import { SEED } from './writers';

jest.setTimeout(90_000 * SCALE);

const IDS = 40;
const COUNTRIES = ['CN', 'NO', 'PE'];

/** The older classes have no index, no events and no delete rule. */
function classes(newer) {
  const indexed = (options) => (newer ? [Index(options)] : []);
  const Member = define(
    {
      email: [{ type: String }, ...indexed({ unique: true })],
      country: [{ type: String }, ...indexed({})],
    },
    { name: 'member', partitions: 4, ...(newer && { events: true }) },
  );
  const Team = define({}, { name: 'team', group: 'club' });
  const rule = newer && { team: ManyToOne(() => Team, { by: 'teamId' }) };
  const Player = define({ teamId: { type: Number }, ...rule }, { name: 'player', group: 'club' });
  const Visit = define(
    { token: [{ type: String }, ...indexed({ unique: true })], text: { type: String } },
    { name: 'visit', partitions: 4, ttl: 86_400 },
  );
  return [Member, Team, Player, Visit];
}

async function start(topology) {
  const started = topology === 'cluster' ? await startCluster() : await startRedis();
  afterTest(() => started.stop());
  const nodes = 'nodes' in started ? started.nodes : [started];
  const apps = [];
  for (const newer of [false, true, true]) {
    const entities = classes(newer);
    const store = await Store.open({ redis: nodes[0].url, prefix: 'app', entities });
    afterTest(() => store.close());
    const [members, teams, players, visits] = entities.map((one) => store.repository(one));
    apps.push({ store, members, teams, players, visits, invoices: store.sequence('invoice') });
  }
  const ports = [];
  for (let id = 0; id < IDS; id++) {
    const key = apps[0].members.keyOf(id);
    ports.push(nodes.length > 1 ? (await locateSlot(nodes[0], key)).owner.port : nodes[0].port);
  }
  return { nodes, apps, ports };
}

const outcome = (call) =>
  call.then(
    () => 'ok',
    (error) => (/Unique|Duplicate|NotFound|Conflict/.test(error.name) ? error.name : `${error}`),
  );

/** The members that Redis should hold, and random writes that keep the two in step. */
class Model {
  readonly members = new Map();
  private emails = 0;

  constructor(
    private readonly apps,
    private readonly random,
  ) {}

  async write(times) {
    const { members, random } = this;
    for (let step = 0; step < times; step++) {
      const repository = random.pick(this.apps).members;
      const id = random.int(IDS);
      if (random.chance(0.15)) {
        expect(await repository.delete(id)).toBe(members.delete(id));
        continue;
      }
      // An email is never handed on, so a shard that goes back cannot bring a second owner with it.
      const other = members.get(random.int(IDS));
      const clashes = other && other.id !== id && random.chance(0.4);
      const email = clashes ? other.email : `m${this.emails++}@example.com`;
      const row = { id, email, country: random.pick(COUNTRIES) };
      expect(await outcome(repository.replace(row))).toBe(clashes ? 'UniqueViolationError' : 'ok');
      if (!clashes) members.set(id, row);
    }
  }

  async verify() {
    const [older, newer] = [this.apps[0], this.random.pick(this.apps.slice(1))];
    const rows = [...this.members.values()].sort((a, b) => a.id - b.id);
    for (const row of rows) {
      expect(await newer.members.findOne({ where: { email: row.email } })).toEqual(row);
    }
    expect(await older.members.find({ orderBy: { id: 'asc' } })).toEqual(rows);
    for (const country of COUNTRIES) {
      const count = rows.filter((row) => row.country === country).length;
      expect(await newer.members.count({ where: { country } })).toBe(count);
    }
    await older.teams.upsert({ id: 1 });
    await newer.players.upsert({ id: 1, teamId: 1 });
    expect(await outcome(older.teams.delete(1))).toBe('ConflictError');
    const feed = await newer.members.events();
    await older.members.insert({ id: IDS, email: 'last', country: 'CN' });
    await older.members.delete(IDS);
    for await (const event of feed) {
      expect(event).toMatchObject({ kind: 'insert', id: IDS });
      break;
    }
    expect((await newer.store.check()).problems).toEqual([]);
  }
}

async function restart(node, nodes) {
  await node.restart();
  for (const one of nodes.length > 1 ? nodes : []) {
    await until('the cluster is up', async () =>
      (await one.call('CLUSTER', 'INFO')).includes('cluster_state:ok'),
    );
  }
}

describe.each(['standalone', 'cluster'])('%s', (topology) => {
  test.each(['a restart with no data', 'a restart from a snapshot', 'FLUSHALL'])(
    '%s',
    async (fault) => {
      const random = seeded(SEED);
      const { nodes, apps, ports } = await start(topology);
      const model = new Model(apps, random);
      const resets = [];
      const onReset = (message) => resets.push(message);
      subscribe(RESET_CHANNEL, onReset);
      afterTest(() => unsubscribe(RESET_CHANNEL, onReset));
      const issued = [];

      for (let round = 0; round < 3 * SCALE; round++) {
        await model.write(40);
        const struck = round % 3 === 2 ? nodes : [random.pick(nodes)];
        const snapshot = fault.includes('snapshot') ? new Map(model.members) : new Map();
        if (fault.includes('snapshot')) for (const node of struck) await node.call('SAVE');
        await model.write(40);
        issued.push(await apps[1].invoices.next());

        for (const node of struck) {
          await (fault === 'FLUSHALL' ? node.call('FLUSHALL') : restart(node, nodes));
          ports.forEach((port, id) => {
            if (port !== node.port) return;
            if (snapshot.has(id)) model.members.set(id, snapshot.get(id));
            else model.members.delete(id);
          });
        }
        if (random.chance(0.5)) await apps[0].members.findById(0);
        await model.write(20);
        await model.verify();
        issued.push(await apps[1].invoices.next());
      }
      expect(new Set(issued).size).toBe(issued.length);
      expect(resets.length).toBeGreaterThan(0);
    },
  );

  test('eviction under a memory cap', async () => {
    const random = seeded(SEED);
    const { nodes, apps } = await start(topology);
    const model = new Model(apps, random);
    await model.write(40);
    for (const node of nodes) {
      const used = Number(/used_memory:(\d+)/.exec(await node.call('INFO', 'memory'))[1]);
      await node.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
      await node.call('CONFIG', 'SET', 'maxmemory', used + 6_000_000 / nodes.length);
    }
    const text = 'x'.repeat(1000);
    let written = 0;
    for (let round = 0; round < 300 * SCALE; round++) {
      const rows = Array.from({ length: 100 }, () => ({
        id: ++written,
        token: `t${written}`,
        text,
      }));
      await random.pick(apps).visits.insertMany(rows);
      await model.write(1);
    }
    const { visits } = apps[1];
    const alive = await visits.find({ select: ['token'] });
    expect(alive.length).toBeGreaterThan(1500);
    expect(alive.length).toBeLessThan(written / 3);
    for (const node of nodes) await node.call('CONFIG', 'SET', 'maxmemory', 0);
    await model.verify();
  });
});
