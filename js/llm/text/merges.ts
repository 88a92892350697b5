// Makes words into tokens with the library's BPE. SentencePiece's is the same, with its pairs ranked by their scores.
import { BPE } from '@huggingface/tokenizers';
import { visitInTasks } from './slices.js';
import type { Pair, Vocabulary } from './vocabulary.js';

/** A whole number, the least for the pair that merges first. `id` is the token that the two spell. */
type Rank = (left: string, right: string, id: number) => number | undefined;

async function rankByList(pairs: readonly Pair[]): Promise<Rank> {
  const ranks = new Map<string, number>();
  // Backwards, so that a pair which is listed twice keeps its first place.
  await visitInTasks(pairs.toReversed(), (pair, i) =>
    ranks.set(typeof pair === 'string' ? pair : pair.join(' '), pairs.length - i),
  );
  return (left, right) => ranks.get(`${left} ${right}`);
}

async function rankByScore(scores: readonly number[]): Promise<Rank> {
  const ranks = new Map<number, number>();
  const ascending = new Float64Array(scores).sort();
  await visitInTasks(ascending, (score, place) => ranks.set(score, scores.length - place));
  return (_left, _right, id) => ranks.get(scores[id]!);
}

/** No merge leads to one of the tokens in `reserved`. */
export async function mergerOf(
  vocabulary: Vocabulary,
  reserved: ReadonlySet<number>,
): Promise<(words: string[]) => number[]> {
  const { spellings, merging, unknown } = vocabulary;
  const ids = new Map<string, number>();
  await visitInTasks(spellings, (spelling, id) => spelling && !reserved.has(id) && ids.set(spelling, id));
  const rankOf = await ('pairs' in merging ? rankByList(merging.pairs) : rankByScore(merging.scores));

  const model = new BPE({
    type: 'BPE',
    vocab: {},
    merges: [],
    // No token is spelled so, which leaves it to `unknown`.
    unk_token: unknown === undefined ? undefined : '',
    byte_fallback: vocabulary.alphabet === 'pieces',
    ignore_merges: vocabulary.prefersWholeWords,
  });
  // The library would take seconds to make its own tables, and has no place for scores. Its keys are pairs as JSON.
  // These are its internals, so package.json pins its version.
  model.tokens_to_ids = ids;
  model.bpe_ranks.get = (key) => {
    const [left, right] = JSON.parse(key) as [string, string];
    const id = ids.get(left + right);
    return id === undefined ? undefined : rankOf(left, right, id);
  };
  return (words) => model.encode(words).map((spelling) => ids.get(spelling) ?? unknown!);
}
