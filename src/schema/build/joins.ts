/** Finds the two `@ManyToOne` relations of a join entity that a `@ManyToMany` goes through. */
import type { EntityModel, RelationModel } from '../model';
import type { Class } from '../types';

export interface JoinSides {
  /** Leads to the class that has the `@ManyToMany`. */
  readonly near: RelationModel;
  readonly far: RelationModel;
}

/** The join's relations to both sides, or else what is wrong. */
export function sidesOf(
  owner: EntityModel,
  { target, by, to }: RelationModel,
  join: EntityModel,
): JoinSides | string {
  const { name } = join.target;
  const leadingTo = (end: Class, field: string | undefined, taken: string | undefined) =>
    (join.relations ?? []).filter(
      (one) => !one.many && one.target === end && (field ? one.by === field : one.by !== taken),
    );
  const sides = [
    { option: 'by', end: owner.target, field: by, found: leadingTo(owner.target, by, to) },
    { option: 'to', end: target, field: to, found: leadingTo(target, to, by) },
  ];
  for (const { option, end, field, found } of sides) {
    if (found.length === 0) {
      return `goes through ${name}, which does not lead to ${end.name}; add @ManyToOne(() => ${end.name}, { by: '${field || '…'}' }) to it`;
    }
    if (found.length > 1) {
      const whose = option === 'by' ? "this record's" : "the other record's";
      return `goes through ${name}, which leads to ${end.name} by ${found.map((one) => one.by).join(' and ')}; name the field that holds ${whose} id, as in { ${option}: '${found[0].by}' }`;
    }
  }
  const [near, far] = sides.map(({ found }) => found[0]);
  if (near.by !== far.by) return { near, far };
  return `goes through ${name}, which needs a field for each side; add a second @ManyToOne to it, and name one side's field as \`by\``;
}
