// Two-word searches of dictionary definitions, checked against brute force.
import assert from 'node:assert/strict';
import { sum } from '../harness/statistics.js';
import { cycle, times } from './draw.js';
import { loadAll, writeOperations } from './index-writes.js';
import { readGlosses } from './public-data.js';

/** About how many records have each word of a search, whatever the number of records. */
export const SEARCHES = {
  search20And200: [20, 200],
  search20AndCommonest: [20, Infinity],
  search200AndCommonest: [200, Infinity],
};

const BEST = 10;
const MAX_PAIRS = 200;
const [K1, B] = [1.2, 0.75];
/** Keywright estimates the average length and the weights of common words, so scores differ a little. */
const SCORE_TOLERANCE = 0.1;

export function createWorkload(client, { records }) {
  const glosses = readGlosses(records);
  const texts = glosses.map(({ text }) => text.toLowerCase().match(/[a-z0-9]+/g) ?? []);
  const averageLength = sum(texts.map((words) => new Set(words).size)) / records;
  const idsByWord = new Map();
  texts.forEach((words, id) => {
    for (const word of new Set(words)) {
      if (!idsByWord.has(word)) idsByWord.set(word, []);
      idsByWord.get(word).push(id);
    }
  });
  const frequency = (word) => idsByWord.get(word).length;

  function score(id, word) {
    const weight = Math.log(1 + (records - frequency(word) + 0.5) / (frequency(word) + 0.5));
    const count = texts[id].filter((one) => one === word).length;
    const damping = K1 * (1 - B + (B * texts[id].length) / averageLength);
    return (weight * count * (K1 + 1)) / (count + damping);
  }

  /** Pairs of words that share a record, and are in about so many records each. */
  function pairsOf([rarer, commoner]) {
    const gap = (word) => Math.abs(frequency(word) - Math.min(commoner, records));
    const partnerOf = (word) =>
      idsByWord
        .get(word)
        .flatMap((id) => texts[id])
        .filter((other) => other !== word)
        .reduce((best, other) => (gap(other) < gap(best) ? other : best));
    return [...idsByWord.keys()]
      .filter((word) => Math.abs(frequency(word) - rarer) <= rarer / 4)
      .slice(0, MAX_PAIRS)
      .map((word) => [partnerOf(word), word]);
  }

  function checkOne({ input: words, answer }) {
    const scoreOf = (id) => sum(words.map((word) => score(id, word)));
    const matches = idsByWord.get(words[1]).filter((id) => texts[id].includes(words[0]));
    const scores = matches.map(scoreOf).sort((a, b) => b - a);
    assert.equal(answer.length, Math.min(matches.length, BEST));
    assert.equal(new Set(answer.map(({ id }) => id)).size, answer.length);
    answer.forEach((gloss, rank) => {
      assert.deepEqual({ ...gloss }, glosses[gloss.id]);
      assert.ok(matches.includes(gloss.id), 'A record lacks a word.');
      const error = Math.abs(scoreOf(gloss.id) / scores[rank] - 1);
      assert.ok(error < SCORE_TOLERANCE, 'A better match exists.');
    });
  }

  function search(frequencies) {
    const pairs = pairsOf(frequencies);
    if (pairs.length === 0) throw new Error('There are too few records to choose words from.');
    const draw = cycle(pairs.length);
    return {
      prepare: (count) => times(count, () => pairs[draw()]),
      call: (words) => client.search(words.join(' '), BEST),
      check: (samples) => samples.forEach(checkOne),
    };
  }

  return {
    load: () => loadAll(client, glosses),
    operations: {
      ...Object.fromEntries(Object.entries(SEARCHES).map(([name, pair]) => [name, search(pair)])),
      ...writeOperations(client, glosses, ['text']),
    },
  };
}
