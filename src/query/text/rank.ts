/** Finds the best matches of a search from its words' entries, and loads only those that may be among them. */
import { parsePosting } from '../../indexes/kinds/text';
import { END } from '../../indexes/member';
import { estimateMembers } from '../index-reads';
import { BATCH_SIZE, type QueryMatch, type RecordLoader } from '../loader';
import { sortKey } from '../order';
import type { IndexScan, RankNode } from '../plan';
import { MEMBERS_PER_RECORD } from '../planner';
import { drainScan } from '../scan-streams';
import { partOfScore, type Relevance } from './relevance';

/** Another word's entries are read only if they are at most this many for each candidate. */
const POSTINGS_PER_CANDIDATE = 8;

/** A record that has every word whose entries were read. */
interface Candidate {
  readonly idPart: string;
  readonly length: number;
  /** For each word. It is 0 for one whose entries were not read. */
  readonly counts: number[];
  /** The most that it can score. */
  bound: number;
}

/** The records of the rarest word, without those that lack another word which is cheap to read. */
async function readCandidates(
  loader: RecordLoader,
  scans: readonly IndexScan[],
  { search }: Relevance,
) {
  let candidates: Map<string, Candidate> | undefined;
  for (const scan of scans) {
    const size = await estimateMembers(loader.set, scan, loader.memo);
    if (candidates && size > candidates.size * POSTINGS_PER_CANDIDATE) break;
    loader.waste(size / MEMBERS_PER_RECORD);
    const at = search.conditions.indexOf(scan.used[0]);
    const [earlier, kept] = [candidates, new Map<string, Candidate>()];
    const add = (member: string) => {
      const { count, length, idPart } = parsePosting(member);
      const one = earlier
        ? earlier.get(idPart)
        : (kept.get(idPart) ?? { idPart, length, counts: search.words.map(() => 0), bound: 0 });
      if (!one) return;
      one.counts[at] += count;
      kept.set(idPart, one);
    };
    await drainScan(loader.set, scan, (members) => members.forEach(add));
    candidates = kept;
  }
  return [...candidates!.values()];
}

export async function rank(
  loader: RecordLoader,
  { search, scans, order }: RankNode,
): Promise<QueryMatch[]> {
  const { after, limit, branch, index } = search;
  const relevance = order[0].computed as Relevance;
  const keyFor = (one: Candidate, score: number) => partOfScore(score) + END + one.idPart;
  const scoreWith = ({ length, counts }: Candidate, unknown: number) =>
    relevance.score(
      length,
      counts.map((count) => count || unknown),
    );
  const all = await readCandidates(loader, scans, relevance);
  const candidates =
    after === undefined ? all : all.filter((one) => keyFor(one, scoreWith(one, 1)) > after);
  for (const one of candidates) one.bound = scoreWith(one, one.length);
  candidates.sort((a, b) => b.bound - a.bound || (a.idPart < b.idPart ? -1 : 1));
  let found: QueryMatch[] = [];
  for (let next = 0, step = Math.min(limit, BATCH_SIZE); next < candidates.length;) {
    const toBeat = found.at(limit - 1)?.key;
    const ids = candidates
      .slice(next, (next += step))
      .filter((one) => toBeat === undefined || keyFor(one, one.bound) <= toBeat)
      .map((one) => loader.set.idOfMember(one.idPart));
    if (ids.length === 0) break;
    for (const stored of await loader.load(search, ids)) {
      const key = stored && sortKey(order, stored.row);
      if (key && (after === undefined || key > after)) found.push({ stored, key, branch, index });
    }
    found = found.sort((a, b) => (a.key < b.key ? -1 : 1)).slice(0, limit);
    step = Math.min(step * 2, BATCH_SIZE);
  }
  return found;
}
