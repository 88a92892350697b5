/** Evenly spaced powers of two that span `ratios` and 1, in no more than `maxSteps` steps, which is 2 or more. */
export function ratioTicks(ratios: readonly number[], maxSteps: number): number[] {
  // A coarse clock may see no time pass at all.
  const powers = ratios.map(Math.log2).filter(Number.isFinite);
  const [low, high] = [Math.min(0, ...powers), Math.max(1, ...powers)];
  for (let doublings = 1; ; doublings++) {
    const [first, last] = [Math.floor(low / doublings), Math.ceil(high / doublings)];
    const steps = last - first;
    if (steps <= maxSteps) return Array.from({ length: steps + 1 }, (_, step) => 2 ** (doublings * (first + step)));
  }
}
