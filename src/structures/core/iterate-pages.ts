import type { Id } from '../../common/id';
import type { Definition } from './definition';

/**
 * Yields the items of each page. Each page is its own operation, so `close` never waits for an idle
 * iterator.
 */
export async function* iteratePages<Stored, T>(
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
