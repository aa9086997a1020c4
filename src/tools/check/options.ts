import { ValidationError } from '../../common/errors';

/** Refuses options that a call does not have, or that are of another kind: a typo must not run for real. */
export function checkOptionKinds(
  call: string,
  options: unknown,
  kinds: Readonly<Record<string, 'boolean' | 'function' | 'array' | 'any'>>,
): void {
  const known = Object.keys(kinds).join(', ');
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new ValidationError(`${call} takes an object of options: ${known}.`);
  }
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(kinds, name)) {
      throw new ValidationError(`${call} has no option ${name}; use one of ${known}.`);
    }
    if (value === undefined || kinds[name] === 'any') continue;
    if ((Array.isArray(value) ? 'array' : typeof value) !== kinds[name]) {
      throw new ValidationError(
        `The option ${name} of ${call} must be of the type ${kinds[name]}.`,
      );
    }
  }
}
