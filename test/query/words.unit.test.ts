import { createHash } from 'node:crypto';
import { runsOf, wordsOf } from '../../src/indexes/text/words';

const words = (text) => runsOf(text).flatMap(wordsOf).join(' ');

test.each([
  ["Green TEA, it's 4.5*", 'green tea it s 4 5'],
  ['Crème brûlée cre\u0300me', 'creme brulee creme'],
  ['Straße Łódź Ørsted İstanbul ΟΔΟΣ οδός', 'strasse lodz orsted istanbul οδοσ οδοσ'],
  ['ＴＥＡ ﬁne co\u00ADop', 'tea fine coop'],
  ['北京绿茶，iPhone手机', '北京 京绿 绿茶 茶 iphone 手机 机'],
  ['ｶﾞｲﾄﾞ カイト', 'ガイ イド ド カイ イト ト'],
  ['한국어 हिन्दी', '한국어 हिन्दी'],
  ['مُحَمَّد שָׁלוֹם', 'محمد שלום'],
  ['😀 \0\x02 \uD800 — ', ''],
  ['a'.repeat(70), 'a'.repeat(64)],
  // A letter of a later Unicode version.
  ['x\uA7CBy', 'x y'],
])('%j has the words %j', (text, expected) => expect(words(text)).toBe(expected));

test('every character makes the same words in each Node version', () => {
  const hash = createHash('sha256');
  for (let start = 0; start < 0x110000; start += 0x1000) {
    const block = Array.from({ length: 0x1000 }, (_, at) => `a${String.fromCodePoint(start + at)}`);
    if (start < 0x33000 || start === 0xe0000) hash.update(words(block.join(' ')));
  }
  expect(hash.digest('hex').slice(0, 16)).toBe('b42dd979769ba225');
});
