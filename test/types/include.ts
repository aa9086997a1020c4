/** Compiled, never run: the object form of `include`, and `@ManyToMany`. */
import { ManyToMany } from 'keywright';
import type { Including, IncludeTree, Loaded, Related, RelationKey, Repository } from 'keywright';

declare function is<T>(...values: T[]): void;

class Tag {
  id!: string;
  label!: string;
}
class ProductTag {
  id!: number;
  productId!: number;
  tagId!: string;
}
class Product {
  id!: number;
  name!: string;
  price!: number;
  tags?: Related<Tag[]>;
}
class Line {
  id!: number;
  count!: number;
  note?: string;
  product?: Related<Product> | null;
  order?: Related<Order>;
}
class Order {
  private secret = 1;
  id!: number;
  total!: number;
  lines?: Related<Line[]>;
  replaces?: Related<Order> | null;
}

declare const orders: Repository<Order>;
declare const tags: Repository<Tag>;

export async function results(flag: boolean, tree: IncludeTree<Order>) {
  const plain = await orders.findByIdOrFail(1, { include: { lines: true, replaces: flag } });
  is<Order>(plain);
  is<Line[]>(plain.lines);
  // @ts-expect-error It may not have been included.
  is<Order | null>(plain.replaces);

  const whole = await orders.findOneOrFail({
    include: { lines: { limit: 2, include: ['order'] } },
  });
  is<Order>(whole, ...whole.lines.map((line) => line.order));

  const [deep] = await orders.find({
    select: ['total'],
    include: {
      lines: {
        select: ['count'],
        where: { count: { gt: 1 } },
        orderBy: { count: 'desc' },
        include: { product: { select: ['name'], include: { tags: { select: [], limit: 3 } } } },
      },
    },
  });
  const [line] = deep.lines;
  is<number>(deep.total, line.id, line.count);
  is<string | undefined>(line.product?.name, line.product?.tags[0].id);
  // @ts-expect-error The parent may be null.
  is(line.product.name);
  // @ts-expect-error It was not selected.
  is(line.note);
  // @ts-expect-error It was not selected.
  is(line.product?.price);
  // @ts-expect-error It was not selected.
  is(line.product?.tags[0].label);

  const inner = await orders.findByIdOrFail(1, {
    include: { lines: { include: { product: { select: ['name'] } } } },
  });
  is<string | undefined>(inner.lines[0].note, inner.lines[0].product?.name);
  // @ts-expect-error It was not selected, though the levels above are whole.
  is(inner.lines[0].product?.price);
  await orders.save(inner);

  const include = { lines: { select: ['count'] } } as const;
  is<number>(
    (await orders.findPage({ limit: 1, include })).items[0].lines[0].count,
    (await orders.findAndCount({ include }))[0][0].lines[0].count,
    (await orders.findByIds([1], { include }))[0]!.lines[0].count,
  );
  for await (const order of orders.iterate({ include })) is<number>(order.lines[0].count);
  await orders.explain({ include });
  is<Order[]>(await orders.find({ include: tree }));
  is<Order[]>(await orders.find({ include: flag ? { lines: true } : undefined }));
  is<Order[]>(await orders.find({ include: flag ? ['lines'] : [] }));
}

export async function refusals() {
  // @ts-expect-error There is no such relation.
  await orders.find({ include: { lines: true, typo: true } });
  // @ts-expect-error A field is no relation.
  await orders.find({ include: { total: true } });
  // @ts-expect-error It has no relations.
  await tags.find({ include: { label: true } });
  // @ts-expect-error There is no such option.
  await orders.find({ include: { lines: { limit: 1, take: 1 } } });
  // @ts-expect-error A parent takes no limit.
  await orders.find({ include: { replaces: { select: ['total'], limit: 1 } } });
  // @ts-expect-error The field is the order's.
  await orders.find({ include: { lines: { select: ['total'] } } });
  // @ts-expect-error There is no such field.
  await orders.find({ include: { lines: { where: { count: 1, typo: 1 } } } });
  // @ts-expect-error The value has the wrong type.
  await orders.find({ include: { lines: { where: { count: 'a' } } } });
  // @ts-expect-error There is no such relation.
  await orders.find({ include: { lines: { include: { product: { include: ['typo'] } } } } });
  // @ts-expect-error There is no such relation.
  await orders.find({ include: { lines: { include: { order: true, typo: true } } } });
}

export async function generic<T extends { id: number; lines?: Related<Line[]> }>(
  all: Repository<T>,
) {
  is<T[]>(await all.find({ include: { lines: true } }));
  const [one] = await all.find({ include: { lines: { limit: 1 } } });
  is<T>(one);
  is<number>(one.lines[0].count);
  const [partial] = await all.find({ include: { lines: { select: ['count'] } } });
  is<number>(partial.lines[0].count);
  // @ts-expect-error There is no such field.
  await all.find({ include: { lines: { select: ['typo'] } } });
}

export function passOn<Key extends RelationKey<Order>>(
  options: Including<Key>,
): Promise<Loaded<Order, never, Key>[]> {
  return orders.find(options);
}

ManyToMany(() => Tag, { through: () => ProductTag, by: 'productId', to: 'tagId' });
// @ts-expect-error The join has no such field.
ManyToMany(() => Tag, { through: () => ProductTag, by: 'typo' });
// @ts-expect-error It needs a join entity.
ManyToMany(() => Tag, {});
