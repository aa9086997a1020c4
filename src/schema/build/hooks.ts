import { HOOK_KINDS, type HookKind } from '../decorators/hooks';
import { allDecorators, classChain, type DecoratorCall } from '../decorators/registry';
import type { Hooks } from '../model';
import type { Class } from '../types';

export const isHook = (call: DecoratorCall) => HOOK_KINDS.includes(call.decorator as HookKind);

function isMethod(target: Class, name: string | symbol): boolean {
  const found = classChain(target)
    .map((owner) => Object.getOwnPropertyDescriptor(owner.prototype, name))
    .findLast((descriptor) => descriptor !== undefined);
  return typeof found?.value === 'function';
}

/** A class's hooks, the base's first. A method that a subclass overrides runs once. */
export function buildHooks(target: Class, entity: string, problems: string[]): Hooks {
  const hooks: { [Kind in HookKind]?: (string | symbol)[] } = {};
  for (const { decorator, property, unreachable, args } of allDecorators(target).filter(isHook)) {
    const where = `@${decorator} on ${property === undefined ? entity : `${entity}.${String(property)}`}`;
    if (property === undefined || unreachable || !isMethod(target, property)) {
      problems.push(`${where} needs a method that is not static or #private; move it to one.`);
    } else if (args.length > 0) {
      problems.push(`${where} takes no options; remove them.`);
    } else {
      const methods = (hooks[decorator as HookKind] ??= []);
      if (!methods.includes(property)) methods.push(property);
    }
  }
  return hooks;
}
