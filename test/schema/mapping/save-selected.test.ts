import { Entity, Field, PrimaryKey, Transient } from 'keywright';
import { sandbox } from '../../support/store';

@Entity('card')
class Card {
  @PrimaryKey({ type: Number }) id;
  @Field({ type: String }) front = '';
  @Field({ type: String, optional: true }) back;
  @Transient held;
  @Field({ type: String, optional: true })
  get note() {
    return this.held;
  }
  set note(value) {
    this.held = value;
  }
}

async function setUp() {
  const cards: any = (await (await sandbox()).open([Card])).repository(Card);
  await cards.insert({ id: 1, front: 'a', back: 'b', note: 'n' });
  return cards;
}

test('a field that was set outside the selection is written once, not on every save', async () => {
  const cards = await setUp();
  const card = await cards.findById(1, { select: ['front'] });
  await cards.save(Object.assign(card, { back: 'mine' }));
  await cards.update(1, { back: 'theirs' });
  await cards.save(Object.assign(card, { front: 'c' }));
  expect(await cards.findById(1)).toMatchObject({ front: 'c', back: 'theirs', note: 'n' });
  await expect(cards.save(Object.assign(card, { back: 'x' }))).rejects.toMatchObject({
    name: 'ConflictError',
  });
});

test('accessors, removals and undeclared properties count as on a whole entity', async () => {
  const cards = await setUp();
  const card = await cards.findById(1, { select: ['note', 'back'] });
  await cards.save(Object.assign(card, { note: 'm', back: undefined }));
  const { front, back, note } = await cards.findById(1);
  expect([front, back, note]).toEqual(['a', undefined, 'm']);
  await expect(cards.save(Object.assign(card, { typo: 1 }))).rejects.toThrow(
    'card.typo is not a field',
  );
});
