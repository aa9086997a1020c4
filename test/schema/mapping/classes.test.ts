import { plainToInstance, Type } from 'class-transformer';
import { Entity, Field, PrimaryKey } from 'keywright';
import { MODES, openIn, refusal } from './modes';

function evaluate(storage) {
  class Pet {
    @Field({ type: String, tag: 1 }) name = 'p';
  }
  @Entity('owner', { storage })
  class Owner {
    @PrimaryKey({ type: Number, tag: 1 }) id;
    @Field({ type: () => Pet, optional: true, tag: 2 }) pet;
    @Field({ type: [() => Pet], optional: true, tag: 3 }) pets;
    @Field({ type: 'json', optional: true, tag: 4 }) extra;
  }
  return { Pet, Owner };
}

describe.each(MODES)('%s, %s', (storage, mode) => {
  const { Pet, Owner } = evaluate(storage);
  class Dog extends Pet {}
  class Plant {
    @Field({ type: String }) name = 'fern';
  }
  @Entity('breeder')
  class Breeder extends Owner {}

  let owners;
  beforeEach(async () => {
    [owners] = await openIn(mode, [Owner]);
    await owners.insert({ id: 1 });
  });

  test('an instance that would lose its class is refused, and a DTO is data', async () => {
    for (const write of [
      () => owners.insert({ id: 2, pet: new Dog() }),
      () => owners.update(1, { pets: [new Pet(), new Dog()] }),
      () => owners.update(1, (owner) => void (owner.pet = new Plant())),
      () => owners.store.list('pets', { type: () => Pet }).push(1, new Dog()),
    ]) {
      await expect(write()).rejects.toMatchObject(refusal('would load as Pet'));
    }
    for (const method of ['insert', 'upsert', 'replace', 'save']) {
      await expect(owners[method](Object.assign(new Breeder(), { id: 2 }))).rejects.toMatchObject(
        refusal('would load as Owner'),
      );
    }
    class PetDto {
      name = 'd';
    }
    class OwnerDto extends Owner {}
    const owner = await owners.insert(Object.assign(new OwnerDto(), { id: 2, pet: new PetDto() }));
    expect(owner.pet).toStrictEqual(Object.assign(new Pet(), { name: 'd' }));
  });

  test('a nested subclass that @Type chose is refused too, and its plain copy is stored', async () => {
    class OwnerDto {
      @Type(() => Dog) pet;
    }
    const dto = plainToInstance(OwnerDto, { id: 2, pet: { name: 'd' } });
    await expect(owners.insert(dto)).rejects.toMatchObject(refusal(/Dog.*pass a plain object/));
    expect((await owners.insert({ ...dto, pet: { ...dto.pet } })).pet.name).toBe('d');
  });

  test('a class that was evaluated twice is named as the cause', async () => {
    const again = evaluate(storage);
    await expect(owners.save(Object.assign(new again.Owner(), { id: 2 }))).rejects.toMatchObject(
      refusal(/Owner was evaluated twice.*open it again/),
    );
    await expect(
      owners.update(1, { pet: Object.assign(new again.Pet(), { age: 1 }) }),
    ).rejects.toMatchObject(refusal('Pet was evaluated twice'));
    expect((await owners.update(1, { pet: new again.Pet() })).pet).toBeInstanceOf(Pet);
  });

  test("another library's call is told what to write", async () => {
    const [where, data] = [{ id: 1 }, { id: 1 }];
    for (const [call, fix] of [
      [() => owners.update({ where, data }), 'update(id, patch)'],
      [() => owners.update(1, { data }), 'update(id, { ...fields })'],
      [() => owners.delete({ where }), 'delete(id), or deleteMany({ where })'],
      [() => owners.findById({ where }), 'findById(id), or findOne({ where })'],
      [() => owners.upsert({ where, create: data, update: data }), 'upsert({ id, ...fields })'],
      [() => owners.insert({ data }), 'insert({ id, ...fields })'],
      [() => owners.insert([data]), 'insertMany(rows)'],
      [() => owners.update(1, { 'extra.a': 1 }), /'json' field.*update\(id, \(entity\)/],
      [() => owners.increment(1, 'extra.a'), /'json' field.*update\(id, \(entity\)/],
    ] as const) {
      await expect(call()).rejects.toMatchObject(refusal(fix));
    }
  });
});
