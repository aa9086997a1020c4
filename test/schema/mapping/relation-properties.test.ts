import { BeforeInsert, BeforeUpdate, Entity, Field, ManyToOne, OneToMany } from 'keywright';
import { PrimaryKey } from 'keywright';
import { MODES, openIn, refusal } from './modes';

describe.each(MODES.flatMap((one) => [false, true].map((hooked) => [...one, hooked] as const)))(
  '%s, %s, with hooks and defaults: %s',
  (storage, mode, hooked) => {
    @Entity('team', { storage })
    class Team {
      @PrimaryKey({ type: Number, generate: 'sequence', tag: 1 }) key;
      @Field({ type: String, tag: 2 }) name = '';
      @OneToMany(() => Player, { by: 'teamId' }) players: any = hooked ? [] : undefined;
    }

    @Entity('player', { storage })
    class Player {
      @PrimaryKey({ type: Number, tag: 1 }) id;
      @Field({ type: String, tag: 2 }) name = '';
      @Field({ type: Number, nullable: true, tag: 3 }) teamId: any = hooked ? null : undefined;
      @ManyToOne(() => Team, { by: 'teamId', onDelete: 'cascade' })
      team: any = hooked ? null : undefined;
      draft() {
        if (this.name === 'drafted') this.team = teamC;
      }
    }
    for (const hook of hooked ? [BeforeInsert, BeforeUpdate] : []) {
      (hook as any)(Player.prototype, 'draft');
    }

    let teams, players, teamA, teamB, teamC;
    beforeEach(async () => {
      [teams, players] = await openIn(mode, [Team, Player]);
      [teamA, teamB, teamC] = await teams.insertMany([{ key: 1 }, { key: 2 }, { key: 3 }]);
      await players.insert({ id: 1, teamId: 1 });
    });
    const include = { include: ['team'] };
    const load = async (values, options?) =>
      Object.assign(await players.findById(1, options), values);
    const teamId = async (id = 1) => (await players.findById(id)).teamId;

    test('the id follows the relation in every write', async () => {
      const writes = [
        async (team) => players.save(await load({ team })),
        async (team) => players.save(await load({ team }, include)),
        async (team) => players.save(await load({ team }, { select: ['name'] })),
        async (team) => players.upsert(await load({ team })),
        async (team) => players.replace(await load({ team }, include)),
        (team) => players.upsert({ id: 1, team }),
        (team) => players.replace({ id: 1, team }),
        (team) => players.update(1, { team }),
        (team) => players.update(1, (player) => void (player.team = team)),
        (team) => players.updateMany({ where: { id: 1 } }, { team }),
      ];
      for (const write of writes) {
        for (const team of [teamB, null, teamA]) {
          await write(team);
          expect(await teamId()).toBe(team && team.key);
        }
      }
      await players.insert({ id: 2, team: teamB });
      const made = await players.save(Object.assign(new Player(), { id: 3, team: teamC }));
      expect([await teamId(2), await teamId(3), made.teamId]).toEqual([2, 3, 3]);
      if (hooked) {
        await players.insert({ id: 4, name: 'drafted' });
        await players.update(1, { name: 'drafted' });
        expect([await teamId(4), await teamId(1)]).toEqual([3, 3]);
      }
    });

    test('a moved player outlives the old team', async () => {
      const player = await players.save(await load({ team: teamB }, include));
      await players.save(Object.assign(player, { team: teamC }));
      await teams.delete(1);
      expect([player.teamId, await teamId()]).toEqual([3, 3]);
    });

    test('a changed id wins over an included relation, for good', async () => {
      const player = await load({ teamId: 2 }, include);
      const old = player.team;
      await players.save(player);
      await players.save(Object.assign(player, { name: 'n' }));
      expect([await teamId(), player.team]).toEqual([2, undefined]);
      await players.save(Object.assign(player, { team: old }));
      expect(await teamId()).toBe(1);
      await players.upsert({ ...(await load({}, include)), teamId: null });
      await players.update(1, { ...(await load({}, include)), teamId: 3 });
      expect(await teamId()).toBe(3);
      for (const id of [null, 2]) await players.save(await load({ teamId: id }));
      expect(await teamId()).toBe(2);
    });

    test('a disagreement, or a parent that cannot be named, is refused', async () => {
      const both = { team: teamB, teamId: 3 };
      for (const write of [
        async () => players.save(await load(both)),
        async () => players.upsert({ ...(await load({}, include)), team: null }),
        () => players.insert({ id: 2, ...both }),
        () => players.update(1, both),
        () => players.update(1, { team: null, teamId: 2 }),
        () => players.updateMany({ where: { id: 1 } }, { team: null, teamId: 2 }),
        () => players.upsert({ id: 1, team: null, teamId: 2 }),
        () => players.replace({ id: 1, team: null, teamId: 2 }),
        () => players.update(1, (player) => void Object.assign(player, both)),
      ]) {
        await expect(write()).rejects.toMatchObject(refusal('player.team and teamId name'));
      }
      await expect(players.save(await load({ team: new Team() }))).rejects.toMatchObject(
        refusal('store the Team first'),
      );
      await expect(players.update(1, { team: 2 })).rejects.toMatchObject(refusal('set teamId'));
      expect(await teamId()).toBe(1);
    });

    test('a null parent beside an id is refused on a record with no parent, and on a new one', async () => {
      const both = { team: null, teamId: 2 };
      const mismatch = refusal('player.team and teamId name');
      await players.update(1, { team: null });
      await expect(players.update(1, both)).rejects.toMatchObject(mismatch);
      expect(await teamId()).toBeNull();
      for (const write of [
        () => players.insert({ id: 2, ...both }),
        () => players.upsert({ id: 3, ...both }),
        () => players.replace({ id: 4, ...both }),
        () => players.save(Object.assign(new Player(), { id: 5, ...both })),
      ]) {
        // With a default of null, the data may be a copy of a new instance.
        if (hooked) expect((await write()).teamId).toBe(2);
        else await expect(write()).rejects.toMatchObject(mismatch);
      }
    });

    test('an edit to an included child is refused until that child is saved', async () => {
      for (const change of [{ name: 'new' }, { team: teamB }]) {
        const team = await teams.findById(1, { include: ['players'] });
        const child = Object.assign(team.players[0], change);
        const writes = [
          () => teams.save(team),
          () => teams.upsert(team),
          () => teams.replace(team),
          () => teams.update(1, team),
          () => teams.update(1, { ...team }),
        ];
        for (const write of writes) {
          await expect(write()).rejects.toMatchObject(refusal('a Player with unsaved changes'));
        }
        await players.save(child);
        for (const write of writes) await write();
      }
      expect(await players.findById(1)).toMatchObject({ name: 'new', teamId: 2 });
    });

    test('new or changed children are refused, and included ones pass', async () => {
      const nested = { players: [{ id: 5, teamId: 1 }] };
      const team = () => teams.findById(1, { include: ['players'] });
      const changed = async (change) => {
        const one = await team();
        change(one.players);
        return one;
      };
      for (const write of [
        () => teams.insert({ key: 9, ...nested }),
        () => teams.save(Object.assign(new Team(), nested)),
        () => teams.upsert({ key: 1, ...nested }),
        () => teams.replace({ key: 1, ...nested }),
        () => teams.update(1, nested),
        () => teams.update(1, (one) => void Object.assign(one, nested)),
        async () => teams.save(await changed((list) => list.push(new Player()))),
        async () => teams.save(await changed((list) => list.pop())),
        async () => teams.upsert({ ...(await changed((list) => list.pop())), ...nested }),
      ]) {
        await expect(write()).rejects.toMatchObject(refusal('repository of Player, setting its'));
      }
      const loaded = await teams.save(Object.assign(await team(), { name: 'a' }));
      await teams.save(Object.assign(loaded, { name: 'b' }));
      await teams.upsert({ ...loaded });
      await teams.replace({ ...loaded });
      await teams.update(1, { ...loaded, name: 'c' });
      await teams.insert({ key: 9, players: [] });
      expect(await team()).toMatchObject({ name: 'c', players: [{ id: 1 }] });
    });
  },
);
