// The records that contenders store. A field's `value` is a pure function of the record's serial
// number. `index` is 'unique', 'equality' or 'range'; `choices` lists all values of a text field.
import { scramble, times } from './draw.js';

export const MAX_SCORE = 1_000_000;

const letter = (n) => String.fromCharCode(65 + n);
export const COUNTRIES = times(250, (n) => letter(Math.floor(n / 10)) + letter(n % 10));
const CITIES = times(500, (n) => `City ${n}`);

const hex = (serial, salt) => scramble(serial, salt).toString(16).padStart(8, '0');
const text = (name, value) => ({ name, type: 'string', value });
const whole = (name, salt, limit) => ({
  name,
  type: 'int',
  value: (serial) => scramble(serial, salt) % limit,
});
const choice = (name, salt, choices) => ({
  ...text(name, (serial) => choices[scramble(serial, salt) % choices.length]),
  choices,
});
const nested = (name, fields) => ({
  name,
  type: 'object',
  fields,
  value: (serial) => recordOf(fields, serial),
});
const indexed = (index, field) => ({ ...field, index });

/** The record with this serial number. */
export const recordOf = (fields, serial) =>
  Object.fromEntries(fields.map(({ name, value }) => [name, value(serial)]));

const id = { name: 'id', type: 'int', value: (serial) => serial };
const email = indexed(
  'unique',
  text('email', (serial) => `${hex(serial, 1)}@example.com`),
);
const score = indexed('range', whole('score', 2, MAX_SCORE));
const user = [
  id,
  email,
  text('name', (serial) => `User ${serial}`),
  indexed('equality', choice('country', 3, COUNTRIES)),
  score,
  whole('age', 4, 90),
  { name: 'active', type: 'boolean', value: (serial) => scramble(serial, 5) % 2 === 0 },
  choice('city', 6, CITIES),
  text('bio', (serial) => `Likes long walks and topic ${hex(serial, 7)}`),
  { name: 'joined', type: 'date', value: (serial) => new Date(1.7e12 + serial * 1000) },
];

const changed = (changes) => user.map((field) => ({ ...field, ...changes[field.name] }));

function uuid(serial) {
  const digits = times(4, (salt) => hex(serial, 10 + salt)).join('');
  return digits.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

const filler = (n) =>
  n % 2 ? whole(`field${n}`, 20 + n, 1e6) : text(`field${n}`, (serial) => hex(serial, 20 + n));

/** The 100 bytes of a YCSB field. They name its record, its field and the write that made it. */
export const ycsbValue = (serial, field, version = 0) =>
  `${serial}:${field}:${version}:`.padEnd(100, hex(serial + version, field));

const ycsbKey = (serial) => scramble(serial, 9);
const ycsb = [
  text('id', (serial) => `user${ycsbKey(serial)}`),
  ...times(10, (field) => text(`field${field}`, (serial) => ycsbValue(serial, field))),
];

export const shapes = {
  user,
  threeFields: [id, email, score],
  hundredFields: [...user, ...times(90, filler)],
  nested: [
    ...user,
    nested('contact', [
      text('phone', (serial) => `+1 555 ${serial}`),
      nested('address', [
        text('street', (serial) => `${serial} High Street`),
        whole('zip', 8, 1e5),
      ]),
    ]),
  ],
  largeValues: changed({ bio: { value: (serial) => hex(serial, 7).repeat(1024) } }),
  textIds: changed({ id: { type: 'string', value: uuid } }),
  noIndexes: user.map((field) => indexed(undefined, field)),
  eightIndexes: changed({
    name: { index: 'unique' },
    bio: { index: 'unique' },
    age: { index: 'range' },
    city: { index: 'equality' },
    joined: { index: 'range' },
  }),
  ycsb,
  ycsbOrdered: [...ycsb, { ...score, value: ycsbKey }],
  rising: changed({ score: { value: (serial) => serial }, joined: { index: 'range' } }),
};
