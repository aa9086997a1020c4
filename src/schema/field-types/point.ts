import type { Point } from '../../common/point';
import { isRecord } from '../../common/values';
import { pointCode } from '../codec/cell-code';
import { refuse } from '../validation-context';
import { numberFromText, numberToJson, numberToText, specialNumber } from './number';
import type { ScalarType } from './scalar-type';

const isWithin = (value: unknown, limit: number): value is number =>
  typeof value === 'number' && Math.abs(value) <= limit;

function toPoint(latitude: unknown, longitude: unknown): Point | undefined {
  return isWithin(latitude, 90) && isWithin(longitude, 180) ? { latitude, longitude } : undefined;
}

/** A latitude and a longitude. Imports take it as JSON, since two bare numbers come in either order. */
export const pointType: ScalarType<Point> = {
  option: { value: 'point', label: "'point'" },
  description: 'a point',

  pack: (context) => (value) => {
    const { latitude, longitude, ...rest } = isRecord(value) ? value : ({} as Partial<Point>);
    if (typeof latitude !== 'number' || typeof longitude !== 'number' || Object.keys(rest).length) {
      return refuse(
        context,
        'must be a point, with just a latitude and a longitude as numbers',
        value,
      );
    }
    if (!isWithin(latitude, 90)) refuse(context, 'must have a latitude from -90 to 90', value);
    if (!isWithin(longitude, 180)) refuse(context, 'must have a longitude from -180 to 180', value);
    return { latitude, longitude };
  },
  unpack: (point) => ({ ...point }),
  equals: (a, b) => Object.is(a.latitude, b.latitude) && Object.is(a.longitude, b.longitude),

  text: () => ({
    write: ({ latitude, longitude }: Point) =>
      `${numberToText(latitude)},${numberToText(longitude)}`,
    read(text) {
      const comma = text.indexOf(',');
      if (comma < 0) return undefined;
      return toPoint(numberFromText(text.slice(0, comma)), numberFromText(text.slice(comma + 1)));
    },
  }),
  toJson: (point) => ({
    latitude: numberToJson(point.latitude),
    longitude: numberToJson(point.longitude),
  }),
  fromJson(json) {
    const read = (value: unknown) => (typeof value === 'number' ? value : specialNumber(value));
    if (!isRecord(json) || Object.keys(json).length !== 2) return undefined;
    return toPoint(read(json.latitude), read(json.longitude));
  },

  protobufTypes: ['string'],

  indexPart: pointCode,
  isSpatial: true,

  parseJsonInput: (_, json) => (isRecord(json) ? json : undefined),
};
