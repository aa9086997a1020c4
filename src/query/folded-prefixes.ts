/** Case-insensitive `startsWith`. A prefix can fold differently alone than inside a longer text. */
import { fold } from '../schema/codec/sortable-text';

/** Lower case has two sigmas, and which one `Σ` becomes depends on whether a letter follows. */
const LAST_SIGMA = /[σς](?=\p{Case_Ignorable}*$)/u;

/** A letter such as `ΐ` has no capital of one code point, so its capital folds to several. */
function asFoldedCapital(letter: string): string {
  const folded = fold(letter.toUpperCase());
  return folded.normalize('NFC') === letter ? folded : letter;
}

/** The ways in which a folded text with this prefix can begin. None is a prefix of another. */
export function foldedPrefixes(prefix: string): string[] {
  const folded = fold(prefix);
  const composed = folded.normalize('NFC');
  const forms = [folded, composed, composed.replace(/[^\p{ASCII}]/gu, asFoldedCapital)];
  const sigmas = (form: string) => ['σ', 'ς'].map((sigma) => form.replace(LAST_SIGMA, sigma));
  return [...new Set(forms.flatMap(sigmas))];
}
