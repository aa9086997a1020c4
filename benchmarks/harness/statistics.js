export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The value below which a share of the values lie, interpolated between neighbours. */
export function quantile(values, share) {
  const sorted = Float64Array.from(values).sort();
  const position = (sorted.length - 1) * share;
  const below = sorted[Math.floor(position)];
  return below + (sorted[Math.ceil(position)] - below) * (position % 1);
}

export const median = (values) => quantile(values, 0.5);
