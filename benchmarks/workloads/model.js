import assert from 'node:assert/strict';
import { cycle, times } from './draw.js';
import { recordOf } from './shapes.js';

/** Updates take their values from serial numbers that no record reaches. */
const FIRST_UPDATE = 100_000_000;

/**
 * What one process's records should be. They are a window of serial numbers: inserts add to its
 * end and deletes take from its start. Processes that share an entity take every n-th number.
 */
export class Model {
  #first = 0;
  #end = 0;
  #updates = FIRST_UPDATE;
  /** The updated values of each record. */
  #changes = new Map();
  #field;
  #serialAt;
  #draw;

  constructor(fields, { records, processIndex, processCount }) {
    this.fields = fields;
    this.restingSize = Math.ceil(records / processCount);
    this.#field = Object.fromEntries(fields.map((field) => [field.name, field]));
    this.#serialAt = (position) => position * processCount + processIndex + 1;
    this.#draw = cycle(this.restingSize);
  }

  get size() {
    return this.#end - this.#first;
  }

  add() {
    return this.#serialAt(this.#end++);
  }

  removeOldest() {
    const serial = this.oldest();
    this.#first++;
    this.#changes.delete(serial);
    return serial;
  }

  oldest() {
    return this.#serialAt(this.#first);
  }

  draw() {
    return this.#serialAt(this.#first + this.#draw());
  }

  nextValue(name) {
    return this.#field[name].value(this.#serialAt(this.#updates++));
  }

  set(serial, name, value) {
    this.#changes.set(serial, { ...this.#changes.get(serial), [name]: value });
  }

  fieldOf(serial, name) {
    return this.#changes.get(serial)?.[name] ?? this.#field[name].value(serial);
  }

  /** One field's value in every record. */
  column(name) {
    return times(this.size, (n) => this.fieldOf(this.#serialAt(this.#first + n), name));
  }

  record(serial) {
    return { ...recordOf(this.fields, serial), ...this.#changes.get(serial) };
  }

  /** Every field must have its value and type. Only an id may come back as text. */
  checkRecord(answer, serial) {
    assert.ok(answer, `record ${serial} was not found`);
    const expected = this.record(serial);
    const actual = Object.fromEntries(this.fields.map(({ name }) => [name, answer[name]]));
    assert.deepEqual(structuredClone({ ...actual, id: String(actual.id) }), {
      ...expected,
      id: String(expected.id),
    });
  }

  /** A query's answer must hold whole, distinct, live records with these values of one field. */
  checkList(answer, name, values) {
    assert.deepEqual(
      answer.map((record) => record[name]),
      [...values],
    );
    const serials = answer.map((record) => Number(record.id));
    assert.equal(new Set(serials).size, serials.length, 'a record came back twice');
    for (const [position, serial] of serials.entries()) {
      assert.ok(serial >= this.oldest(), `record ${serial} was deleted`);
      this.checkRecord(answer[position], serial);
    }
  }
}
