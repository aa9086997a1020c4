import { MARKS_TAG, STAMP_TAG } from '../codec/types';
import { nestedFields } from '../paths';
import type { FieldSchema } from '../types';

/** Protobuf keeps 19000 to 19999 for itself, and Keywright reserves two more. */
function isReserved(tag: number): boolean {
  return tag === MARKS_TAG || tag === STAMP_TAG || (tag >= 19_000 && tag <= 19_999);
}

/** Checks protobuf field numbers at every depth. If `required`, it suggests the missing ones. */
export function checkTags(
  label: string,
  fields: readonly FieldSchema[],
  required: boolean,
  problems: string[],
): void {
  const owners = new Map<number, string>();
  for (const { property, tag, type } of fields) {
    checkTags(`${label}.${property}`, nestedFields(type), required, problems);
    if (tag === undefined) continue;
    const clash = isReserved(tag) ? 'is reserved' : owners.has(tag) && `${owners.get(tag)} has too`;
    if (clash)
      problems.push(`${label}.${property} has the tag ${tag}, which ${clash}; use another.`);
    owners.set(tag, property);
  }
  const missing = fields.filter((field) => field.tag === undefined);
  if (!required || missing.length === 0) return;
  // Numbers go on from the highest, as a gap may be a field that was removed.
  let next = Math.max(0, ...owners.keys());
  const offers = missing.map(({ property }) => {
    do next++;
    while (isReserved(next));
    return `${property} { tag: ${next} }`;
  });
  problems.push(`${label} needs protobuf field numbers; add these options: ${offers.join(', ')}.`);
}
