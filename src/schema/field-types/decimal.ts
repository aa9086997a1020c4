import { integerOfPart, integerPart } from '../codec/sortable-text';
import type { LeafType } from '../types';
import { refuse, type ValidationContext } from '../validation-context';
import type { ScalarType } from './scalar-type';

type DecimalField = Extract<LeafType, { kind: 'decimal' }>;

/** The most digits on each side of the point. An index part could not hold many more. */
export const MAX_DIGITS = 38;
/** An average has up to this many more digits than the scale. */
const AVERAGE_DIGITS = 8;
/** A double keeps this many digits of any decimal. */
const DOUBLE_DIGITS = 15;

const DECIMAL = /^([+-]?)(\d+)(?:\.(\d+))?$/;
const WITH_EXPONENT = /^([+-]?)(\d+)(?:\.(\d+))?e([+-]?\d{1,3})$/i;
const NOT_ZERO = /[1-9]/;

/** A row value as a count of its last digit's unit: 1250n for '12.50'. */
const toUnits = (value: string) => BigInt(value.replace('.', ''));

function fromUnits(units: bigint | string, scale: number): string {
  const text = String(units);
  if (scale === 0) return text;
  const sign = text[0] === '-' ? '-' : '';
  const digits = text.slice(sign.length).padStart(scale + 1, '0');
  return `${sign}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** The one spelling of a decimal at a scale. Undefined if it is no decimal, or does not fit. */
function normalise(text: string, scale: number): string | undefined {
  const match = DECIMAL.exec(text);
  if (!match) return undefined;
  const [, sign, padded, fraction = ''] = match;
  const whole = padded[0] === '0' ? padded.replace(/^0+(?=\d)/, '') : padded;
  if (whole.length > MAX_DIGITS) return undefined;
  if (sign === '' && whole === padded && fraction.length === scale) return text;
  if (NOT_ZERO.test(fraction.slice(scale))) return undefined;
  const size = scale === 0 ? whole : `${whole}.${fraction.slice(0, scale).padEnd(scale, '0')}`;
  return sign === '-' && NOT_ZERO.test(size) ? `-${size}` : size;
}

function check(context: ValidationContext, value: unknown, scale: number): string {
  const text = typeof value === 'string' ? value : '';
  const normal = normalise(text, scale);
  if (normal !== undefined) return normal;
  const match = DECIMAL.exec(text);
  if (!match) return refuse(context, "must be a decimal as text, like '12.50'", value);
  const problem = NOT_ZERO.test(match[3]?.slice(scale) ?? '')
    ? `takes ${scale} digits after the point; round the value, or raise the field's scale`
    : `takes up to ${MAX_DIGITS} digits before the point`;
  return refuse(context, problem, value);
}

/** Writes out a number such as 1.5e-7. Other text is returned as it is. */
function withoutExponent(text: string): string {
  const match = WITH_EXPONENT.exec(text);
  if (!match) return text;
  const [, sign, whole, fraction = '', exponent] = match;
  const scale = fraction.length - Number(exponent);
  const digits = whole + fraction;
  return sign + (scale > 0 ? fromUnits(digits, scale) : digits + '0'.repeat(-scale));
}

/** A quotient, with halves rounded away from zero, and no trailing zeros beyond the scale. */
function divide(units: bigint, count: bigint, scale: number): string {
  const doubled = (units * 10n ** BigInt(AVERAGE_DIGITS) * 2n) / count;
  let quotient = (doubled + (units < 0n ? -1n : 1n)) / 2n;
  let digits = scale + AVERAGE_DIGITS;
  for (; digits > scale && quotient % 10n === 0n; digits--) quotient /= 10n;
  return fromUnits(quotient, digits);
}

/** An exact decimal. Its row form is text with just `scale` digits after the point. */
export const decimalType: ScalarType<string, DecimalField> = {
  option: { value: 'decimal', label: "'decimal'" },
  description: 'a decimal of its scale',

  pack:
    (context, { scale }) =>
    (value) =>
      check(context, value, scale),
  bounds: {
    fromOption: (option, { scale }) =>
      option instanceof Date ? undefined : normalise(withoutExponent(String(option)), scale),
    parse: toUnits,
    measure: toUnits,
  },

  text: ({ scale }) => ({ write: String, read: (text) => normalise(text, scale) }),
  toJson: (value) => value,
  fromJson: (json, { scale }) => (typeof json === 'string' ? normalise(json, scale) : undefined),

  protobufTypes: ['string'],

  indexPart: (value) => integerPart(toUnits(value)),
  fromIndexPart: (part, { scale }) => fromUnits(integerOfPart(part), scale),
  startSum(_, { scale }) {
    let sum = 0n;
    return {
      add: (value) => void (sum += toUnits(value)),
      total: () => fromUnits(sum, scale),
      average: (count) => divide(sum, BigInt(count), scale),
    };
  },
  increment(context, by, { scale }) {
    const isWhole = typeof by === 'bigint' || Number.isSafeInteger(by);
    if (!isWhole && typeof by !== 'string') {
      refuse(context, "needs text, like '0.10', or a whole number as its step", by);
    }
    const step = toUnits(check(context, String(by), scale));
    return {
      addTo: (value) => fromUnits(value === undefined ? step : toUnits(value) + step, scale),
    };
  },

  parseInput: (context, text, _, { scale }) => check(context, withoutExponent(text), scale),
  parseJsonInput(context, json) {
    // Parsing has lost how the source spelled so long a number.
    if (typeof json === 'number' && Number(json.toPrecision(DOUBLE_DIGITS)) !== json) {
      refuse(context, 'is a JSON number that may have been rounded; give it as a string', json);
    }
  },
  isNeverEmpty: true,
};
