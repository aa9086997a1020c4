// The contenders as suites name them. Their modules load only in their own processes.
const entry = (name, role, file = name) => ({
  name,
  role,
  module: new URL(`${file}.js`, import.meta.url),
});

/** Keywright with these options of `@Entity` and of its unique indexes. */
export const keywright = (name, entity = {}, unique = {}) => ({
  ...entry(name, 'keywright', 'keywright'),
  settings: { entity, unique },
});

/** A contender under another name, with more settings. */
export const variant = (contender, name, settings) => ({
  ...contender,
  name,
  settings: { ...contender.settings, ...settings },
});

export const hash = keywright('hash');
export const hashFast = keywright('hash-fast', { indexes: 'fast' });
export const protobuf = keywright('protobuf', { storage: 'protobuf' });
export const handWritten = entry('ioredis', 'baseline');
export const nohm = entry('nohm', 'peer');
export const redisk = entry('redisk', 'peer');
export const tsRedisOrm = entry('ts-redis-orm', 'peer');

/** It keeps no indexes here, so only its reads do the same work as the others'. */
export const redisOm = {
  ...entry('redis-om', 'reference'),
  roles: { get: 'peer', getMany: 'peer' },
};

export const indexingPeers = [nohm, redisk, tsRedisOrm];
export const everyone = [hash, protobuf, ...indexingPeers, redisOm, handWritten];
