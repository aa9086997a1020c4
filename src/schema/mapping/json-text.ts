import { LimitError } from '../../common/errors';
import { nameOf, refuse, type Site } from './site';

/** Also true of an object from another realm, or with no prototype. */
function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** The JSON text of a value that `JSON.parse` will give back exactly. */
export function toJsonText(site: Site, input: unknown): string {
  const { maxDepth, maxRecordBytes } = site.policy;
  const ancestors: object[] = [];
  // A lower bound on the text's size, so that shared parts cannot make the work explode.
  let size = 0;

  const reject = (what: string) =>
    refuse(site, `holds ${what}, which JSON cannot keep; convert or remove it`, input);

  const visit = (value: unknown): void => {
    size += typeof value === 'string' ? value.length + 2 : 1;
    if (size > maxRecordBytes) {
      throw new LimitError(
        `${nameOf(site)} is over ${maxRecordBytes} bytes; shrink it, or raise policy.maxRecordBytes.`,
      );
    }
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return;
    if (typeof value === 'number') {
      if (!Number.isFinite(value) || Object.is(value, -0)) reject('NaN, an infinity or -0');
      return;
    }
    if (typeof value !== 'object') return reject(`a value of type ${typeof value}`);
    if (ancestors.includes(value)) reject('a cycle');
    if (ancestors.push(value) > maxDepth) throw tooDeep(site);
    if (Array.isArray(value)) {
      for (const element of value) visit(element);
      if (Object.keys(value).length > value.length) reject('an array with named properties');
    } else {
      if (!isPlain(value)) reject('a Date or another instance of a class');
      for (const key of Object.keys(value)) {
        size += key.length;
        visit((value as Record<string, unknown>)[key]);
      }
    }
    ancestors.pop();
  };

  visit(input);
  return JSON.stringify(input);
}

/** The error for a value that nests past the policy's limit. */
export function tooDeep(site: Site): LimitError {
  return new LimitError(
    `${nameOf(site)} nests over ${site.policy.maxDepth} levels; flatten it, or raise policy.maxDepth.`,
  );
}
