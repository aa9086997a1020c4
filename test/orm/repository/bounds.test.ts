import { BoundError, Entity, Field, PrimaryKey, ValidationError } from 'keywright';
import { toHttpException } from 'keywright/nestjs';
import { sandbox } from '../../support/store';

const OPENED = new Date('2020-01-01T00:00:00Z');

class Shelf {
  @Field({ type: [Number], max: 2.5, tag: 1 }) widths: number[];
}

describe.each(['hash', 'protobuf'] as const)('%s', (storage) => {
  @Entity('product', { storage })
  class Product {
    @PrimaryKey({ tag: 1 }) id: number;
    @Field({ type: 'int', min: 0, max: 9, tag: 2 }) stock = 1;
    @Field({ type: BigInt, max: 5n, tag: 3 }) views = 0n;
    @Field({ type: Date, min: OPENED, optional: true, tag: 4 }) sold?: Date;
    @Field({ type: () => Shelf, optional: true, tag: 5 }) shelf?: Shelf;
    @Field({ type: 'json', optional: true, tag: 6 }) extra?: any;
    @Field({ type: 'decimal', scale: 2, min: '0.50', tag: 7 }) price = '1.00';
  }
  let products;
  beforeEach(async () => {
    products = (await (await sandbox()).open([Product])).repository(Product);
    await products.insert({ id: 1 });
  });

  test('a broken bound gives its field, side and bound, to HTTP clients too', async () => {
    for (const [write, field, side, bound, json = bound] of [
      [() => products.increment(1, 'stock', -2), 'stock', 'min', 0],
      [() => products.increment(1, 'price', '-0.51'), 'price', 'min', '0.50'],
      [() => products.update(1, (one) => (one.stock = 10)), 'stock', 'max', 9],
      [() => products.update(1, { views: 2n ** 70n }), 'views', 'max', 5n, '5'],
      [() => products.insert({ id: 2, sold: new Date(0) }), 'sold', 'min', OPENED, OPENED.toJSON()],
      [() => products.upsert({ id: 1, 'shelf.widths': [1, 3] }), 'shelf.widths', 'max', 2.5],
    ] as any[]) {
      const error = await write().catch((thrown) => thrown);
      expect([error instanceof BoundError, error instanceof ValidationError]).toEqual([true, true]);
      expect(error).toMatchObject({
        name: 'ValidationError',
        entity: 'product',
        field,
        side,
        bound,
      });
      expect(toHttpException(error).getResponse()).toMatchObject({
        statusCode: 400,
        field,
        side,
        bound: json,
      });
    }
  });

  test('malformed input is no broken bound', async () => {
    for (const patch of [{ stock: '-1' }, { stock: -0.5 }, { views: -(2n ** 70n) }]) {
      const error = await products.update(1, patch).catch((thrown) => thrown);
      expect(error.constructor).toBe(ValidationError);
      expect(toHttpException(error).getResponse()).not.toHaveProperty('side');
    }
  });

  test('an undefined property of a JSON value is absent, at any depth', async () => {
    const extra = { a: undefined, b: [{ c: undefined, d: null }] };
    const stored = { b: [{ d: null }] };
    expect(JSON.stringify((await products.update(1, { extra })).extra)).toBe(
      JSON.stringify(stored),
    );
    expect(Object.keys((await products.findById(1)).extra)).toEqual(['b']);
    await expect(products.update(1, { extra: [undefined] })).rejects.toThrow(ValidationError);
  });
});
