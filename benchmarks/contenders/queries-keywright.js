import { requireBuilt } from '../harness/project.js';

const { Entity, Field, Index, PrimaryKey, Store } = requireBuilt('index');

const FIELDS = {
  place: { name: String, country: String, population: 'int', seat: Boolean, location: 'point' },
  gloss: { term: String, text: String },
};

/** `indexes` has the arguments of each `@Index` on the class. */
export async function open({ redis: { url, prefix }, entity, indexes }) {
  class Record {}
  PrimaryKey({ type: 'int' })(Record.prototype, 'id');
  for (const [field, type] of Object.entries(FIELDS[entity])) {
    Field({ type })(Record.prototype, field);
  }
  for (const index of indexes) Index(...index)(Record);
  Entity(entity)(Record);
  const store = await Store.open({ redis: url, prefix, entities: [Record] });
  const repository = store.repository(Record);

  return {
    get: (id) => repository.findById(id),
    insert: (record) => repository.insert(record),
    update: (id, changes) => repository.update(id, changes),
    delete: (id) => repository.delete(id),
    nearest: (near, limit) => repository.find({ where: { location: { near } }, limit }),
    nearestWithin: (near, limit, within) =>
      repository.find({ where: { location: { near, within } }, limit }),
    nearestSeats: (near, limit) =>
      repository.find({ where: { seat: true, location: { near } }, limit }),
    search: (search, limit) => repository.find({ search, limit }),
    async sum(country) {
      const [{ sum }] = await repository.aggregate({ where: { country }, sum: ['population'] });
      return sum.population;
    },
    async sumByIterate(country) {
      let total = 0;
      for await (const place of repository.iterate({
        where: { country },
        select: ['population'],
      })) {
        total += place.population;
      }
      return total;
    },
  };
}
