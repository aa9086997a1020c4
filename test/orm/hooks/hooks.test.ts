import { buildSync } from 'esbuild';
import * as keywright from 'keywright';
import {
  AfterDelete,
  AfterHookError,
  AfterInsert,
  AfterLoad,
  AfterUpdate,
  BeforeDelete,
  BeforeInsert,
  BeforeUpdate,
  Entity,
  Field,
  Index,
  PrimaryKey,
  Transient,
  Version,
} from 'keywright';
import { buildEntities } from '../../../src/schema/build/entities';
import { sandbox } from '../../support/store';

let log: string[];
let failIn: string | undefined;
beforeEach(() => {
  log = [];
  failIn = undefined;
});
function note(hook, text = '') {
  log.push(`${hook} ${text}`.trim());
  if (failIn === hook) throw new Error(`no ${hook}`);
}

class Titled {
  @Field({ type: String }) title;
  @Index() @Field({ type: String }) slug;
  @BeforeInsert @BeforeUpdate() async makeSlug() {
    await null;
    this.slug = this.title === 'bad' ? 5 : this.title.toLowerCase();
  }
}

@Entity('page')
class Page extends Titled {
  @PrimaryKey({ type: String }) id;
  @Field({ type: 'int' }) views = 0;
  @Field({ type: String, optional: true }) hash;
  @Version version;
  @Transient secret;
  @Transient shout;
  @BeforeInsert a() {
    this.id ??= this.slug;
    if (this.secret) this.hash = `#${this.secret}`;
    note('beforeInsert');
  }
  @AfterInsert b() {
    note('afterInsert', this.id);
  }
  @BeforeUpdate c(previous) {
    this.views = Math.min(this.views, 100);
    if (this.secret) this.hash = `#${this.secret}`;
    note('beforeUpdate', `${previous.views}>${this.views}`);
  }
  @AfterUpdate d(previous) {
    note('afterUpdate', `${previous.views}>${this.views}`);
  }
  @BeforeDelete e() {
    note('beforeDelete', this.id);
  }
  @AfterDelete f() {
    note('afterDelete', this.id);
  }
  @AfterLoad async g() {
    await null;
    this.shout = this.title?.toUpperCase();
  }
}

async function setUp() {
  const box = await sandbox();
  const store = await box.open([Page]);
  const pages: any = store.repository(Page);
  await pages.insert({ title: 'A' });
  log = [];
  return { box, store, pages };
}

const fresh = (title) => Object.assign(new Page(), { title });
const inserted = ['beforeInsert', 'afterInsert b'];
const updated = ['beforeUpdate 0>1', 'afterUpdate 0>1'];
const deleted = ['beforeDelete a', 'afterDelete a'];

test.each<[string, any, string[]]>([
  ['insert', (p) => p.insert({ title: 'B' }), inserted],
  ['insertMany', (p) => p.insertMany([{ title: 'B' }]), inserted],
  ['findOrInsert', (p) => p.findOrInsert({ where: { id: 'b' } }, { title: 'B' }), inserted],
  ['upsert of a new id', (p) => p.upsert({ id: 'b', title: 'B' }), inserted],
  ['upsert with no id', (p) => p.upsert({ title: 'B' }), inserted],
  ['save of a new instance', (p) => p.save(fresh('B')), inserted],
  ['upsert', (p) => p.upsert({ id: 'a', title: 'A', views: 1 }), updated],
  ['replace of a new id', (p) => p.replace({ id: 'b', title: 'B' }), inserted],
  ['replace', (p) => p.replace({ id: 'a', title: 'A', views: 1 }), updated],
  ['save', async (p) => p.save(Object.assign(await p.findById('a'), { views: 1 })), updated],
  ['a patch', (p) => p.update('a', { views: 1 }), updated],
  ['a function', (p) => p.update('a', (page) => void page.views++), updated],
  ['increment', (p) => p.increment('a', 'views'), updated],
  ['updateMany', (p) => p.updateMany({ where: { slug: 'a' } }, { views: 1 }), updated],
  ['delete', (p) => p.delete('a'), deleted],
  ['deleteMany', (p) => p.deleteMany({ where: { slug: 'a' } }), deleted],
  ['deleteAll', (p) => p.deleteAll(), deleted],
  ['a delete of nothing', (p) => p.delete('x'), []],
  ['a save with no change', async (p) => p.save(await p.findById('a')), []],
  ['expire', (p) => p.expire('a', 100), []],
])('%s runs its hooks once', async (_, call, expected) => {
  const { pages } = await setUp();
  await call(pages);
  expect(log).toEqual(expected);
});

test('what a before-hook changes is checked, stored, indexed and shown to the caller', async () => {
  const { pages } = await setUp();
  const page = await pages.save(Object.assign(fresh('B'), { secret: 'x' }));
  expect(page).toMatchObject({ id: 'b', slug: 'b', hash: '#x', version: 1 });
  for (const title of ['C', 'D']) await pages.save(Object.assign(page, { title }));
  expect(page).toMatchObject({ slug: 'd', version: 3 });
  expect(await pages.count({ where: { slug: 'd' } })).toBe(1);
  expect((await pages.update('b', { secret: 'y' })).hash).toBe('#y');
  expect(await pages.increment('b', 'views', 500)).toBe(100);
  const refusal = { name: 'ValidationError', field: 'slug' };
  await expect(pages.update('b', { title: 'bad' })).rejects.toMatchObject(refusal);
  await expect(pages.insert({ id: 'c', title: 'bad' })).rejects.toMatchObject(refusal);
});

test('every instance that comes back has been through AfterLoad', async () => {
  const { pages } = await setUp();
  const all = [
    await pages.findById('a'),
    await pages.findOne({ where: { slug: 'a' } }),
    ...(await pages.findByIds(['a'])),
    ...(await pages.find()),
    ...(await pages.findPage({ limit: 1 })).items,
    (await pages.iterate().next()).value,
    await pages.update('a', (page) => void (page.hash = page.shout)),
  ];
  expect(all.map((page) => page.shout)).toEqual(Array(7).fill('A'));
  expect(all[6].hash).toBe('A');
});

test('a before-hook that throws stops the write; an after-hook says that it is stored', async () => {
  const { pages } = await setUp();
  failIn = 'beforeDelete';
  await expect(pages.delete('a')).rejects.toThrow('no beforeDelete');
  expect(await pages.exists('a')).toBe(true);
  failIn = 'afterInsert';
  const page = fresh('B');
  const error = await pages.save(page).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(AfterHookError);
  expect(error).toMatchObject({
    id: 'b',
    hook: 'AfterInsert',
    cause: { message: 'no afterInsert' },
  });
  await pages.save(Object.assign(page, { views: 2 }));
  expect((await pages.findById('b')).views).toBe(2);
});

test('a transaction runs before-hooks on each run, and after-hooks once it has committed', async () => {
  const { box, store, pages } = await setUp();
  const other = (await box.open([Page])).repository(Page);
  let runs = 0;
  await store.transaction(async (tx) => {
    await tx.repository(Page).update('a', { views: 1 });
    if (++runs === 1) await other.expire('a', 100);
    log.push('end');
  });
  expect(log).toEqual([updated[0], 'end', updated[0], 'end', updated[1]]);
  log = [];
  const failing = store.transaction(async (tx) => {
    await tx.repository(Page).delete('a');
    throw new Error('stop');
  });
  await expect(failing).rejects.toThrow('stop');
  expect(log).toEqual(['beforeDelete a']);
  failIn = 'afterInsert';
  const page = fresh('B');
  await expect(store.transaction((tx) => tx.repository(Page).save(page))).rejects.toThrow(
    AfterHookError,
  );
  expect([page.version, await pages.exists('b')]).toEqual([1, true]);
});

test('concurrent increments each get their own after-hook', async () => {
  @Entity('tally')
  class Tally {
    @PrimaryKey({ type: Number }) id;
    @Field({ type: 'int' }) count = 0;
    @AfterUpdate tell() {
      log.push(this.count as any);
    }
  }
  const tallies: any = (await (await sandbox()).open([Tally])).repository(Tally);
  await tallies.insert({ id: 1 });
  await Promise.all(Array.from({ length: 20 }, () => tallies.increment(1, 'count')));
  expect(log).toEqual(Array.from({ length: 20 }, (_, i) => i + 1));
});

test('hooks and relations work as standard decorators, and an override runs once', async () => {
  const contents = `
    const { Entity, Field, PrimaryKey, BeforeInsert, ManyToOne } = keywright;
    class Base { @Field({ type: String }) trail = ''; @BeforeInsert mark() { this.trail += 'base'; } }
    @Entity('node') class Node extends Base {
      @PrimaryKey({ type: Number }) id;
      @Field({ type: Number, optional: true }) upId;
      @ManyToOne(() => Node, { by: 'upId' }) up;
      @BeforeInsert() mark() { super.mark(); this.trail += '+own'; }
    }
    result.Node = Node;`;
  const built = buildSync({
    stdin: { contents, loader: 'ts' },
    target: 'es2022',
    write: false,
    tsconfigRaw: {},
  });
  const result: any = {};
  new Function('keywright', 'result', built.outputFiles[0].text)(keywright, result);
  const nodes: any = (await (await sandbox()).open([result.Node])).repository(result.Node);
  await nodes.insert({ id: 1, upId: 1 });
  expect((await nodes.findById(1, { include: ['up'] })).up.trail).toBe('base+own');
});

test('a hook that could never run is a SchemaError', () => {
  class Inner {
    @Field({ type: String }) text;
    @AfterLoad loaded() {}
  }
  @Entity('wrong')
  class Wrong {
    @PrimaryKey({ type: Number }) id;
    @Field({ type: () => Inner }) inner;
    @BeforeInsert static early() {}
  }
  expect(() => buildEntities([Wrong])).toThrow(
    /wrong.inner is of a nested class[^]*wrong.early needs a method/,
  );
});
