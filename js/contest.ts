// Times variants in turns against the planner's own choice, and says whether one of them wins beyond the noise.

/** Times `repeats` calls with a variant, or with the planner's choice. `hostMs` is the part spent in issuing them. */
export type Stopwatch = (variant: string | undefined, repeats: number) => Promise<{ ms: number; hostMs: number }>;

/** Short rounds come first, so that a very slow variant costs little. */
const HEATS = 2;
const HEAT_SHARE = 1 / 8;
const FINALS = 5;
export const ROUNDS = HEATS + FINALS;
const SAMPLE_MS = 6;
const MAX_REPEATS = 512;
/** A variant must take less than this share of the planner's time, in its best round and in most rounds. */
const MARGIN = 0.93;
/** A variant that has twice been this many times slower than the best is not timed again. */
const HOPELESS = 2;
/** Beyond this share of a job's time, the device keeps up with the host, and the time says nothing of the kernel. */
const HOST_BOUND = 0.8;
/** Some browsers' clocks are this coarse. */
const TICK_MS = 1;

interface Entrant {
  variant?: string;
  times: number[];
}

const best = ({ times }: Entrant): number => Math.min(...times);

/** How many calls fill a sample, and the host's share of their time. It keeps at work for at least `warmUpMs`. */
export async function calibrate(time: Stopwatch, warmUpMs: number): Promise<{ repeats: number; hostShare: number }> {
  let [repeats, spent] = [1, 0];
  for (;;) {
    const { ms, hostMs } = await time(undefined, repeats);
    const filling = Math.min(MAX_REPEATS, Math.ceil((repeats * SAMPLE_MS) / Math.max(ms, TICK_MS)));
    spent += Math.max(ms, TICK_MS);
    if (spent >= warmUpMs && filling < 2 * repeats) return { repeats: filling, hostShare: hostMs / ms };
    repeats = filling;
  }
}

/** The variant that beats the planner, if there is one. `onRound` is called `ROUNDS` times. */
export async function contest(
  variants: string[],
  time: Stopwatch,
  warmUpMs: number,
  onRound: () => Promise<void>,
): Promise<string | undefined> {
  const planner: Entrant = { times: [] };
  let entrants = [planner, ...variants.map((variant): Entrant => ({ variant, times: [] }))];
  // All make the same number of calls, so that the wait at the end of a sample favours none.
  const race = async (rounds: number, repeats: number) => {
    for (const entrant of entrants) entrant.times = [];
    for (let round = 0; round < rounds; round++) {
      for (const entrant of entrants) entrant.times.push((await time(entrant.variant, repeats)).ms);
      const limit = HOPELESS * Math.min(...entrants.map(best)) + TICK_MS;
      if (round > 0) entrants = entrants.filter((entrant) => entrant === planner || best(entrant) <= limit);
      await onRound();
    }
  };
  const { repeats, hostShare } = await calibrate(time, warmUpMs);
  if (hostShare > HOST_BOUND) entrants = [];
  await race(HEATS, Math.ceil(repeats * HEAT_SHARE));
  await race(FINALS, repeats);

  const wins = ({ times }: Entrant) => times.filter((ms, round) => ms < MARGIN * planner.times[round]!).length;
  const better = entrants.filter((entrant) => best(entrant) < MARGIN * best(planner) && wins(entrant) >= FINALS - 1);
  return better.toSorted((a, b) => best(a) - best(b))[0]?.variant;
}
