import { ManyToOne, OneToMany } from 'keywright';
import { define } from '../../schema/define';

/** A parent and a child entity, tied by `parentId`. */
export function family(onDelete?, parentOptions = {}, childOptions = {}) {
  const Parent = define(
    {
      label: { type: String, optional: true, tag: 2 },
      children: OneToMany(() => Child, { by: 'parentId' }),
    },
    { name: 'parent', ...parentOptions },
  );
  const Child = define(
    {
      parentId: { type: Number, nullable: true, tag: 2 },
      parent: ManyToOne(() => Parent, { by: 'parentId', onDelete }),
    },
    { name: 'child', ...childOptions },
  );
  return [Parent, Child];
}

export async function openFamily(box, classes, options = {}) {
  const store = await box.open(classes, options);
  const [parents, children] = classes.map((target) => store.repository(target));
  return { store, parents, children };
}

export const rows = (count, make: any = () => ({})) =>
  Array.from({ length: count }, (_, i) => ({ id: i + 1, ...make(i + 1) }));
