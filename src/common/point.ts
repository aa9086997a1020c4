/** A place on the Earth, in degrees. */
export interface Point {
  latitude: number;
  longitude: number;
}

/** The Earth's mean radius in metres. */
export const EARTH_RADIUS = 6_371_008.8;
export const RADIANS = Math.PI / 180;

/** The metres between two points along a sphere. It is as accurate for near points as for opposite ones. */
export function distance(a: Readonly<Point>, b: Readonly<Point>): number {
  const [from, to] = [a.latitude * RADIANS, b.latitude * RADIANS];
  const across = (b.longitude - a.longitude) * RADIANS;
  const sinFrom = Math.sin(from);
  const cosFrom = Math.cos(from);
  const sinTo = Math.sin(to);
  const cosTo = Math.cos(to);
  const along = cosTo * Math.cos(across);
  const east = cosTo * Math.sin(across);
  const north = cosFrom * sinTo - sinFrom * along;
  const sine = Math.sqrt(east * east + north * north);
  return EARTH_RADIUS * Math.atan2(sine, sinFrom * sinTo + cosFrom * along);
}
