// Uses what compilers treat differently: decorator forms, inheritance, defaults and unset fields.
import { Redis } from 'ioredis';
import { Entity, Field, Index, PrimaryKey, Store, Transient, Version } from 'keywright';

enum Size {
  Small = 'S',
  Large = 'L',
}

class Part {
  @Field({ type: String, tag: 1 }) label!: string;
  @Field({ type: 'int', tag: 2 }) count: number = 1;
}

abstract class Item {
  @PrimaryKey({ type: String, tag: 1 }) id!: string;
  @Index({ unique: true }) @Field({ type: String, tag: 2 }) code!: string;
  @Index @Field({ type: Size, tag: 3 }) size: Size = Size.Small;
  @Field({ type: BigInt, tag: 4 }) serial!: bigint;
  @Field({ type: Date, tag: 5 }) made!: Date;
  @Field({ type: String, optional: true, tag: 6 }) note?: string;
  @Field({ type: [() => Part], tag: 7 }) parts: Part[] = [];
  @Version({ tag: 8 }) version!: number;
  @Transient selected = false;
}

@Entity('tool')
class Tool extends Item {
  @Field({ type: Boolean }) sharp = true;
}

@Entity('toy', { storage: 'protobuf' })
class Toy extends Item {
  @Field({ type: Number, nullable: true, tag: 9 }) weight: number | null = null;
}

async function main(url: string) {
  const store = await Store.open({ redis: url, prefix: 'app', entities: [Tool, Toy] });
  const redis = new Redis(url);
  const loaded = [];
  for (const type of [Tool, Toy]) {
    const items = store.repository<Item>(type);
    await items.save(
      Object.assign(new type(), { id: 'a:1', code: 'X', serial: 2n ** 62n, made: new Date(0) }),
    );
    // Recovery has to recognise Redis's error, whose class a minifier renames.
    await redis.script('FLUSH');
    await items.update('a:1', { parts: [{ label: 'lid' }] });
    const item = await items.findOneOrFail({ where: { code: 'X' } });
    loaded.push({ ...item, ownClasses: item instanceof type && item.parts[0] instanceof Part });
  }
  const refusal = await store
    .repository(Tool)
    .insert({ id: 'b' })
    .then(String, (error: Error) => error.name);
  await store.close();

  const keys = (await redis.keys('*')).filter((key) => !key.includes(':meta:')).sort();
  redis.disconnect();
  console.log(
    JSON.stringify({ loaded, refusal, keys }, (_key, value) =>
      typeof value === 'bigint' ? `${value}n` : value,
    ),
  );
}

void main(process.env.REDIS_URL!);
