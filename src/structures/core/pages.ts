import type { Id } from '../../common/id';
import type { Definition } from './definition';

/** The items of some pages, one by one. Each page is an operation, so `close` waits for no reader. */
export async function* itemsOf<Stored, T>(
  definition: Definition,
  operation: string,
  id: Id,
  pages: AsyncIterator<Stored>,
  decode: (page: Stored) => Iterable<T>,
): AsyncGenerator<T, void> {
  for (;;) {
    const page = await definition.run(operation, id, () => pages.next());
    if (page.done) return;
    yield* decode(page.value);
  }
}
