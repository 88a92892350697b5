// Textbook definitions in f64, for the reference results.

export function sumOver(count: number, term: (index: number) => number): number {
  let total = 0;
  for (let i = 0; i < count; i++) total += term(i);
  return total;
}

/** x times the normal distribution function, which is summed from its series of terms of one sign. */
export function gelu(x: number): number {
  if (Math.abs(x) > 8) return Math.max(x, 0);
  let series = 0;
  for (let term = x, odd = 3; Math.abs(term) > 1e-12; term *= (x * x) / odd, odd += 2) series += term;
  return x * (0.5 + (series * Math.exp((-x * x) / 2)) / Math.sqrt(2 * Math.PI));
}

export function softmax(row: number[]): number[] {
  const largest = Math.max(...row);
  const powers = row.map((x) => Math.exp(x - largest));
  const total = sumOver(row.length, (i) => powers[i]!);
  return powers.map((power) => power / total);
}

export function layerNorm(row: number[], scale: ArrayLike<number>, bias: ArrayLike<number>, epsilon: number): number[] {
  const mean = sumOver(row.length, (i) => row[i]!) / row.length;
  const variance = sumOver(row.length, (i) => (row[i]! - mean) ** 2) / row.length;
  return row.map((x, i) => ((x - mean) / Math.sqrt(variance + epsilon)) * scale[i]! + bias[i]!);
}
