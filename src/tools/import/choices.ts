/** The values that each import option with a fixed set of them takes. */
export const CHOICES = {
  layout: ['key-per-field', 'json', 'hash', 'shared-hash', 'redis-om'],
  dates: ['seconds', 'milliseconds'],
  bytes: ['raw', 'base64', 'hex'],
  deadline: ['earliest', 'latest'],
} as const;
