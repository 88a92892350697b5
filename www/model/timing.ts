// Times libraries on one model in turns, so that they meet the same noise.
import { batchesPerRound, callsPerBatch, roundsFor, typical, warmUp } from '../../bench/measure/timing.ts';
import type { Batch, Effort } from '../../bench/measure/timing.ts';

/** A call is a whole model, but a visitor is waiting. */
const EFFORT: Effort = { warmUpMs: 250, batchMs: 25, rounds: 4, budgetMs: 2000 };

/** The milliseconds of one run, for each of `batches`. */
export async function timeInTurns(batches: readonly Batch[], onProgress: (share: number) => void): Promise<number[]> {
  const entrants = [];
  for (const batch of batches) entrants.push({ batch, ms: await warmUp(batch, EFFORT), samples: [] as number[] });
  const rounds = roundsFor(Math.max(...entrants.map(({ ms }) => ms)), EFFORT);
  for (let round = 1; round <= rounds; round++) {
    onProgress(round / (rounds + 1));
    for (const { batch, ms, samples } of entrants) {
      for (let left = batchesPerRound(ms, EFFORT); left > 0; left--)
        samples.push(await batch(callsPerBatch(ms, EFFORT)));
    }
  }
  return entrants.map(({ samples }) => typical(samples));
}
