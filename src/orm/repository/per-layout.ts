import type { Layout } from '../../records/layout';

/** Makes something from a layout now, so that bad input fails at once, and again for a newer one. */
export function perLayout<V>(first: Layout, make: (layout: Layout) => V): (layout: Layout) => V {
  const made = make(first);
  return (layout) => (layout === first ? made : make(layout));
}
