import { defineStructure, type StructureOf } from 'keywright/nestjs';

export const ProductViews = defineStructure((store) =>
  store.counter('product.views', { scoped: true }),
);
export type ProductViews = StructureOf<typeof ProductViews>;
