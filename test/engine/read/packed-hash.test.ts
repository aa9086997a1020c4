import fc from 'fast-check';
import { Entity, Field, Index, PrimaryKey } from 'keywright';
import { range } from '../../support/shop';
import { sandbox } from '../../support/store';

function defineSheet(width) {
  class Sheet {}
  PrimaryKey({ type: Number })(Sheet.prototype, 'id');
  Field({ type: Number })(Sheet.prototype, 'rank');
  Index({ unique: true })(Sheet.prototype, 'rank');
  for (const n of range(width)) Field({ type: String, optional: true })(Sheet.prototype, `c${n}`);
  Entity('sheet')(Sheet);
  return Sheet;
}

test.each([3, 25, 60, 200])(
  'hashes of %i fields load exactly, whatever they hold',
  async (width) => {
    const Sheet = defineSheet(width);
    const box = await sandbox();
    const sheets: any = (await box.open([Sheet])).repository(Sheet);
    const cell = fc.oneof(
      {
        arbitrary: fc.constantFrom(undefined, '', 'a', '李', 'a\fb', '\\b', '\0'),
        weight: width * 4,
      },
      { arbitrary: fc.constantFrom('\b', '\f', 'a\b', '\b\f', 'x'.repeat(20_000)), weight: 3 },
    );
    const cells = fc.array(cell, { minLength: width, maxLength: width });
    const rows = fc.sample(cells, { seed: width, numRuns: 60 }).map((values, id) => ({
      id,
      rank: id,
      ...Object.fromEntries(values.map((value, n) => [`c${n}`, value])),
    }));
    await sheets.insertMany(rows);
    // Fields that the class lacks are passed over, be they few or many.
    await box.client.hset(sheets.keyOf(1), 'extra', 'x');
    await box.client.hset(sheets.keyOf(2), ...range(400).flatMap((n) => [`extra${n}`, 'x']));
    const each = (read) => Promise.all(rows.map(({ id }) => read(id)));
    expect(await each((id) => sheets.findById(id))).toEqual(rows);
    expect(await each((rank) => sheets.findOne({ where: { rank } }))).toEqual(rows);
    expect(await sheets.find()).toEqual(rows);
    expect(await sheets.findByIds([0, -1, ...range(60)])).toEqual([rows[0], null, ...rows]);
    await box.client.set(sheets.keyOf(60), 'x');
    await expect(sheets.findByIds([0, 60])).rejects.toMatchObject({ key: sheets.keyOf(60) });
  },
);
