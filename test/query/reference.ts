/** Filtering and sorting a plain array, written from the docs and sharing nothing with the source. */

const FOLDED = new Set(['nick']);

const valueAt = (record, path) => path.split('.').reduce((value, name) => value?.[name], record);

function comparable(path, value) {
  if (value instanceof Date) return value.getTime();
  if (typeof value !== 'string') return value;
  return Buffer.from(FOLDED.has(path) ? value.normalize('NFC').toLowerCase() : value);
}

export function compare(path, a, b) {
  if (a == null || b == null) return Number(a != null) - Number(b != null);
  const [x, y] = [comparable(path, a), comparable(path, b)];
  return Buffer.isBuffer(x) ? Buffer.compare(x, y) : Number(x > y) - Number(x < y);
}

function passes(path, value, filter) {
  if (filter === null || filter.constructor !== Object) return compare(path, value, filter) === 0;
  return Object.entries<any>(filter).every(([operator, operand]) => {
    if (operator === 'not') return !passes(path, value, operand);
    if (operator === 'in') return operand.some((one) => passes(path, value, one));
    if (value == null) return false;
    if (operator === 'has') return value.some((element) => passes(path, element, operand));
    if (operator === 'hasEvery') return operand.every((one) => passes(path, value, { has: one }));
    if (operator === 'contains' || operator === 'endsWith') {
      const [text, part] = [value, operand].map((one) => comparable(path, one).toString());
      return operator === 'contains' ? text.includes(part) : text.endsWith(part);
    }
    if (operator === 'startsWith') {
      const prefix = comparable(path, operand);
      return comparable(path, value).subarray(0, prefix.length).equals(prefix);
    }
    const order = compare(path, value, operand);
    return { eq: order === 0, gt: order > 0, gte: order >= 0, lt: order < 0, lte: order <= 0 }[
      operator
    ];
  });
}

export function matches(record, where) {
  const holds = (one) => matches(record, one);
  return Object.entries<any>(where).every(([path, filter]) => {
    if (path === 'OR') return filter.some(holds);
    if (path === 'AND') return [filter].flat().every(holds);
    if (path === 'NOT') return ![filter].flat().some(holds);
    return passes(path, valueAt(record, path), filter);
  });
}

export function sorted(records, orderBy) {
  const fields = Object.entries<any>(orderBy);
  fields.push(['id', fields.at(-1)[1]]);
  return records.toSorted((a, b) => {
    for (const [path, direction] of fields) {
      const order = compare(path, valueAt(a, path), valueAt(b, path));
      if (order !== 0) return direction === 'asc' ? order : -order;
    }
    return 0;
  });
}
