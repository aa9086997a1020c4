/** A small seeded generator, for tests whose steps depend on what happened before. */
export function seeded(seed: number) {
  let state = seed >>> 0;
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return ((state ^ (state >>> 15)) >>> 0) / 2 ** 32;
  };
  const int = (below: number) => Math.floor(next() * below);
  const pick = <T>(choices: readonly T[]) => choices[int(choices.length)];
  return {
    int,
    pick,
    chance: (probability: number) => next() < probability,
    list: <T>(most: number, make: () => T) => Array.from({ length: int(most + 1) }, make),
  };
}
