import path from 'node:path';

/** The checkout's top folder. */
export const ROOT = path.resolve(__dirname, '../..');
