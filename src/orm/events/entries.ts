/** From stream entries to events. */
import { CorruptRecordError } from '../../common/errors';
import type { Layout } from '../../records/layout';
import { COUNTED_FROM } from '../../records/write/events';
import { fromJson } from '../../schema/codec/json';
import type { Row } from '../../schema/codec/types';
import type { EventBody } from './types';

/** A stream id, and a flat list of names and values. */
export type StreamEntry = readonly [id: string, fields: readonly string[]];

/** The stream id before the first event. */
export const ORIGIN = '0-0';

const partsOf = (id: string) => id.split('-').map(Number);

/** The stream id just before an entry's. */
export function idBefore(id: string): string {
  const [series, number] = partsOf(id);
  return number > 0 ? `${series}-${number - 1}` : ORIGIN;
}

/** The gap between the last id that a reader saw and the next that is kept, if there is one. */
export function gapBetween(seen: string, next: string): EventBody<never> | undefined {
  const [[oldSeries, oldNumber], [series, number]] = [partsOf(seen), partsOf(next)];
  if (series < COUNTED_FROM) return undefined; // Keywright did not seed it, so ids have gaps
  const missed = number - 1 - (series === oldSeries ? oldNumber : 0);
  const replaced = series !== oldSeries && seen !== ORIGIN;
  return missed > 0 || replaced ? { kind: 'gap', missed } : undefined;
}

/** Undefined for a record that was written before a migration, and no longer fits the class. */
function entityOf({ schema: { fields }, mapper }: Layout, text: string): object | undefined {
  try {
    return mapper.hydrate(fromJson({ kind: 'object', fields }, JSON.parse(text)) as Row);
  } catch (error) {
    if (error instanceof CorruptRecordError) return undefined;
    throw error;
  }
}

export function toEvent<T>(layout: Layout, [, pairs]: StreamEntry): EventBody<T> {
  const values = new Map<string, string>();
  for (let i = 0; i < pairs.length; i += 2) values.set(pairs[i], pairs[i + 1]);
  const [changed, record] = [values.get('changed'), values.get('record')];
  const names = changed === undefined ? undefined : (JSON.parse(changed) as string[]);
  return {
    kind: values.get('kind'),
    id: layout.idValue(values.get('id')!),
    at: new Date(Number(values.get('at'))),
    ...(names && {
      changed: layout.schema.fields
        .filter(({ name, undeclared }) => !undeclared && names.includes(name))
        .map(({ property }) => property),
    }),
    ...(record !== undefined && { entity: entityOf(layout, record) }),
  } as EventBody<T>;
}
