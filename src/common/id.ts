/** A primary key's value. */
export type Id = string | number | bigint;
