import { IsEmail, Max, ValidateNested, validate, validateOrReject } from 'class-validator';
import { Entity, Field, PrimaryKey, Version } from 'keywright';
import { z } from 'zod';
import { define } from '../../schema/define';
import { sandbox } from '../../support/store';

class Contact {
  @IsEmail({}, { message: '$value is no address' }) @Field({ type: String }) mail;
}

@Entity('member')
class Member {
  @PrimaryKey({ type: Number }) id;
  @Max(5) @Field({ type: 'int' }) level = 0;
  @ValidateNested() @Field({ type: () => Contact }) contact;
}

test.each([validate, validateOrReject])(
  'class-validator checks every kind of write: %p',
  async (check) => {
    const Plain = define({});
    const store = await (await sandbox()).open([Member, Plain], { validate: check });
    const members: any = store.repository(Member);
    await store.repository(Plain).insert({ id: 1 });
    const error = await members.insert({ id: 1, contact: { mail: 'hunter2' } }).catch((e) => e);
    expect(error).toMatchObject({
      name: 'ValidationError',
      entity: 'member',
      field: 'contact.mail',
    });
    expect(error.message).toContain('member.contact.mail (isEmail)');
    expect(error.message).not.toContain('hunter2');
    const data = { id: 1, contact: { mail: 'a@example.com' } };
    const member = await members.insert(data);
    for (const write of [
      () => members.update(1, { level: 6 }),
      () => members.increment(1, 'level', 6),
      () => members.upsert({ ...data, level: 6 }),
      () => members.save(Object.assign(member, { level: 6 })),
      () => members.updateMany({ where: { id: 1 } }, { level: 6 }),
      () => store.transaction((tx) => tx.repository(Member).update(1, { level: 6 })),
    ]) {
      await expect(write()).rejects.toMatchObject({ name: 'ValidationError', field: 'level' });
    }
    expect((await members.findById(1)).level).toBe(0);
  },
);

test('a Standard Schema sees generated fields, and keys inside JSON stay out of the message', async () => {
  const schema = z.strictObject({
    id: z.uuid(),
    version: z.number(),
    scores: z.record(z.string(), z.number()),
  });
  const fields = {
    id: PrimaryKey({ type: String, generate: 'uuid' }),
    version: Version,
    scores: { type: 'json' },
  };
  const Thing = define(fields, { validate: schema });
  const things: any = (await (await sandbox()).open([Thing])).repository(Thing);
  await things.insert({ scores: { a: 1 } });
  const error = await things.insert({ scores: { hunter2: 'x' } }).catch((e) => e);
  expect(error).toMatchObject({ field: 'scores', cause: [{ path: ['scores', 'hunter2'] }] });
  expect(error.message).not.toContain('hunter2');
  expect(await things.count()).toBe(1);
});

test('something that is no validator is refused', async () => {
  const box = await sandbox();
  await expect(box.open([], { validate: true })).rejects.toThrow(
    'validate must be a Standard Schema',
  );
  await expect(box.open([define({}, { validate: {} })])).rejects.toThrow(
    'must be a Standard Schema',
  );
});
