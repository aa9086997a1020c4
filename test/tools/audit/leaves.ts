/** Each full pattern of a tree, with its number of keys. */
export const leaves = (patterns, prefix = '') =>
  patterns.flatMap(({ level, keys, children }) =>
    children.length > 0 ? leaves(children, `${prefix}${level}:`) : [[prefix + level, keys]],
  );
