/** A primary key's value. */
export type Id = string | number | bigint;

/** The id of an entity with several `@PrimaryKey` fields: their values, by property. */
export type CompositeId = Readonly<Record<string, Id>>;

/** The id of a record of any entity. */
export type RecordId = Id | CompositeId;
