// Times libraries on one model in turns, so that they meet the same noise.
import { batchesPerRound, callsPerBatch, pause, roundsFor, typical, warmUp } from '../../bench/measure/timing.ts';
import type { Batch, Effort } from '../../bench/measure/timing.ts';

/** A call is a whole model, but a visitor is waiting. */
const EFFORT: Effort = { warmUpMs: 250, batchMs: 25, rounds: 4, budgetMs: 2000 };

/** A library's threads spin for a while after its turn, and would take cores from the next. */
const REST_MS = 30;

/** The milliseconds of one run, for each of `batches`. */
export async function timeInTurns(batches: readonly Batch[], onProgress: (share: number) => void): Promise<number[]> {
  const entrants = [];
  for (const batch of batches) entrants.push({ batch, ms: await warmUp(batch, EFFORT), samples: [] as number[] });
  const slowestMs = Math.max(...entrants.map(({ ms }) => ms));
  const rounds = slowestMs > EFFORT.budgetMs ? 1 : roundsFor(slowestMs, EFFORT);
  for (let round = 1; round <= rounds; round++) {
    onProgress(round / (rounds + 1));
    for (const { batch, ms, samples } of entrants) {
      if (entrants.length > 1) await pause(REST_MS);
      for (let left = batchesPerRound(ms, EFFORT); left > 0; left--)
        samples.push(await batch(callsPerBatch(ms, EFFORT)));
    }
  }
  return entrants.map(({ samples }) => typical(samples));
}
