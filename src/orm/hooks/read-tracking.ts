import type { Properties } from '../../schema/mapping/types';

/**
 * Runs `task`, and adds to `inputs` each of these properties that it reads before assigning it.
 * The object gets temporary accessors, because a Proxy would break its `#private` members.
 */
export async function trackReads(
  object: object,
  properties: Iterable<string>,
  inputs: Set<string>,
  task: () => Promise<void>,
): Promise<void> {
  const restores: (() => void)[] = [];
  for (const property of properties) {
    const own = Object.getOwnPropertyDescriptor(object, property);
    // Each accessor removes itself on first use, and then repeats the access.
    let isTracked = true;
    const restore = () => {
      if (!isTracked) return;
      isTracked = false;
      if (own) Reflect.defineProperty(object, property, own);
      else Reflect.deleteProperty(object, property);
    };
    restores.push(restore);
    Reflect.defineProperty(object, property, {
      configurable: true,
      enumerable: own?.enumerable ?? false,
      get() {
        restore();
        inputs.add(property);
        return (object as Properties)[property];
      },
      set(value: unknown) {
        restore();
        (object as Properties)[property] = value;
      },
    });
  }
  try {
    await task();
  } finally {
    for (const restore of restores) restore();
  }
}
