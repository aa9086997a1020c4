/** Cuts text into the words that a text index holds. The rules are part of the stored format. */
import { WORD_CHARACTERS } from './word-characters';

/** A longer word counts as its first this many characters. */
const MAX_WORD = 64;

/** The inside of a character class, from ranges of code points in hex. */
const characters = (ranges: string) => ranges.replace(/\s*([\da-f]+)\s*/g, '\\u{$1}');

/** Accents, vowel points, variation selectors, and marks that only guide a line's layout. */
const IGNORED = characters(`
ad 300-36f 591-5bd 5bf 5c1-5c2 5c4-5c5 5c7 640 64b-65f 670 1ab0-1ace 1dc0-1dff 200c-200d 20d0-20f0
fe00-fe0f fe20-fe2f e0100-e01ef`);
/** Scripts that are written with no spaces: Thai, Lao, Myanmar, Khmer, kana and Han. */
const UNSPACED = characters(`
e00-eff 1000-109f 1780-17ff 3005-3007 3040-30ff 31f0-31ff 3400-9fff f900-faff 20000-323af`);
/** Letters that people type as plainer ones, and that Unicode does not take apart. */
const PLAINER: Record<string, string> = {
  ß: 'ss',
  æ: 'ae',
  œ: 'oe',
  þ: 'th',
  ð: 'd',
  đ: 'd',
  ħ: 'h',
  ı: 'i',
  ł: 'l',
  ø: 'o',
  ς: 'σ',
};

const NOT_ASCII = /[^\0-\x7f]/;
const EVERY_IGNORED = new RegExp(`[${IGNORED}]`, 'gu');
const EVERY_SEPARATOR = new RegExp(`[^${characters(WORD_CHARACTERS)}]+`, 'gu');
const EVERY_PLAINER = new RegExp(`[${Object.keys(PLAINER).join('')}]`, 'g');
const EVERY_RUN = new RegExp(`([${UNSPACED}]+)|[^ ${UNSPACED}]+`, 'gu');

/** A word, or a run of a script with no spaces as its single characters. */
export type Run = string | readonly string[];

function clip(word: string): string {
  return word.length > MAX_WORD
    ? [...word.slice(0, MAX_WORD * 2)].slice(0, MAX_WORD).join('')
    : word;
}

/** A text's runs, in lower case and without accents. */
export function runsOf(text: string): Run[] {
  if (!NOT_ASCII.test(text)) return (text.toLowerCase().match(/[a-z\d]+/g) ?? []).map(clip);
  // Only known characters are normalised, as only their forms are the same in every Unicode version.
  const known = (some: string) => some.replace(EVERY_IGNORED, '').replace(EVERY_SEPARATOR, ' ');
  const folded = known(known(text).normalize('NFKD').toLowerCase())
    .replace(EVERY_PLAINER, (letter) => PLAINER[letter])
    .normalize('NFC');
  return Array.from(folded.matchAll(EVERY_RUN), ([run, unspaced]) =>
    unspaced ? [...run] : clip(run),
  );
}

/** The words of a run. With no spaces, one starts at each character, and takes in the next if there is one. */
export function wordsOf(run: Run): string[] {
  return typeof run === 'string' ? [run] : run.map((one, at) => one + (run[at + 1] ?? ''));
}

/** Some texts as a text index sees them. */
export interface Document {
  /** How often each word occurs. */
  readonly counts: ReadonlyMap<string, number>;
  /** How many words there are. */
  readonly length: number;
  /** The runs of each text. */
  readonly texts: readonly (readonly Run[])[];
}

export function toDocument(values: readonly string[]): Document {
  const counts = new Map<string, number>();
  const texts = values.map(runsOf);
  let length = 0;
  for (const run of texts.flat()) {
    for (const word of wordsOf(run)) {
      counts.set(word, (counts.get(word) ?? 0) + 1);
      length++;
    }
  }
  return { counts, length, texts };
}
