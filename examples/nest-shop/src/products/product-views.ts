import { defineStructure, type StructureOf } from 'keywright/nestjs';

export const ProductViews = defineStructure((store) => store.counter('product.views'));
export type ProductViews = StructureOf<typeof ProductViews>;
