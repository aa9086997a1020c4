// The order that the models suite stores. Each feature changes one thing in it.
import { scramble } from './draw.js';

export const ORDERS_A_SHOP = 20;
const STATUSES = ['open', 'paid', 'sent', 'closed'];
const MAX_CENTS = 1_000_000;

export class Card {}
export class Wallet {}
export class Mail {
  constructor(address) {
    this.address = address;
  }
}

const token = (serial, salt) => scramble(serial, salt).toString(36);
const card = (serial) => Object.assign(new Card(), { holder: token(serial, 7), last4: '4242' });

export const shopOf = (serial) => Math.floor(serial / ORDERS_A_SHOP);
export const decimalOf = (cents) => (cents / 100).toFixed(2);

/** Each field's value is a pure function of the order's serial number. */
const PLAIN = {
  shop: shopOf,
  id: (serial) => serial,
  email: (serial) => `${token(serial, 1)}@example.com`,
  secret: (serial) => token(serial, 2).repeat(4),
  status: (serial) => STATUSES[scramble(serial, 3) % STATUSES.length],
  total: (serial) => scramble(serial, 4) % MAX_CENTS,
  comment: (serial) => `Leave at door ${serial}`,
  notes: (serial) => ({ en: token(serial, 5), de: 'Tee', fr: 'Thé' }),
  labels: (serial) => ['gift', 'express', token(serial, 6)],
  payment: card,
};

const CHANGES = {
  decimal: { total: (serial) => decimalOf(PLAIN.total(serial)) },
  transformer: { email: (serial) => new Mail(PLAIN.email(serial)) },
  map: { notes: (serial) => new Map(Object.entries(PLAIN.notes(serial))) },
  set: { labels: (serial) => new Set(PLAIN.labels(serial)) },
};

/** The fields of an order with this feature, as `Model` takes them. */
export const orderFields = (feature) =>
  Object.entries({ ...PLAIN, ...CHANGES[feature] }).map(([name, value]) => ({ name, value }));
