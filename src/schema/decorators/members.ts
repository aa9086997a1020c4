import { collectOptions, type Rules } from '../../common/options';
import type { Class, FieldSchema } from '../types';
import type { FieldOptions, PrimaryKeyOptions } from './fields';
import { FIELD_RULES, KEPT_RULES, KEY_RULES } from './options';
import { lineage, ownNotes, type Note } from './registry';

/** What the decorators of one property say together. */
export interface Member {
  readonly options: FieldOptions & PrimaryKeyOptions;
  readonly role?: FieldSchema['role'];
  readonly transient: boolean;
  /** Set on a relation, which is transient too. */
  readonly relation?: Note;
  readonly emitted: unknown;
  readonly indexes: readonly Note[];
}

const DECLARING = new Map<string, { rules: Rules<object>; role?: FieldSchema['role'] }>([
  ['Field', { rules: FIELD_RULES }],
  ['PrimaryKey', { rules: KEY_RULES, role: 'id' }],
  ['Version', { rules: KEPT_RULES, role: 'version' }],
  ['CreatedAt', { rules: KEPT_RULES, role: 'createdAt' }],
  ['UpdatedAt', { rules: KEPT_RULES, role: 'updatedAt' }],
  ['Transient', { rules: {} }],
  ['ManyToOne', { rules: {} }],
  ['OneToMany', { rules: {} }],
]);

const isRelation = ({ decorator }: Note) => decorator === 'ManyToOne' || decorator === 'OneToMany';

function readMember(
  notes: readonly Note[],
  inherited: Member | undefined,
  where: string,
  problems: string[],
): Member {
  const own = notes.filter((note) => note.decorator === 'Index');
  const indexes = [...(inherited?.indexes ?? []), ...own];
  const declaring = notes.filter((note) => DECLARING.has(note.decorator));
  if (inherited && !inherited.transient && declaring.length === 0) return { ...inherited, indexes };

  const names = declaring.map((note) => note.decorator);
  const roles = names.flatMap((name) => DECLARING.get(name)?.role ?? []);
  const relation = declaring.find(isRelation);
  const transient = names.includes('Transient') || relation !== undefined;
  if (roles.length > 1 || new Set(names).size < names.length || (transient && notes.length > 1)) {
    const all = notes.map((note) => `@${note.decorator}`).join(' and ');
    problems.push(`${where} has ${all}, which do not go together; keep one.`);
  }
  const options = {};
  for (const { decorator, args } of declaring.filter((note) => !isRelation(note))) {
    const rules = DECLARING.get(decorator)?.rules ?? {};
    Object.assign(options, collectOptions(args[0], rules, `@${decorator} on ${where}`, problems));
  }
  return {
    options,
    role: roles[0],
    transient,
    relation,
    emitted: notes[0].emitted,
    indexes: transient ? [] : indexes,
  };
}

/** A class's decorated properties, the base's first. A subclass may declare one anew. */
export function readMembers(target: Class, label: string, problems: string[]): Map<string, Member> {
  const members = new Map<string, Member>();
  for (const owner of lineage(target)) {
    const byProperty = new Map<string, Note[]>();
    for (const note of ownNotes(owner)) {
      const { decorator, property } = note;
      if (decorator === 'Entity' && property !== undefined) {
        problems.push(`@Entity is on ${label}.${String(property)}; move it to the class.`);
      }
      if (!DECLARING.has(decorator) && decorator !== 'Index') continue;
      if (property === undefined) {
        if (decorator === 'Index') continue;
        problems.push(`@${decorator} is on the class of ${label}; move it to a property.`);
      } else if (typeof property === 'symbol' || note.unreachable) {
        problems.push(
          `${label}.${String(property)} is static, #private or a symbol; put @${decorator} on an ordinary property.`,
        );
      } else {
        byProperty.set(property, [...(byProperty.get(property) ?? []), note]);
      }
    }
    for (const [property, notes] of byProperty) {
      const where = `${label}.${property}`;
      members.set(property, readMember(notes, members.get(property), where, problems));
    }
  }
  return members;
}
