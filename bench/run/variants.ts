// `--variants`: times each of webgemm's GPU variants on drawn products, as samples to fit its cost model to.
import { withWebgemm, type Host } from '../hosts/service.ts';
import { callsPerBatch, typical, type Effort } from '../measure/timing.ts';
import { drawnRow } from '../workloads/drawn-row.ts';
import { seededExtents } from '../workloads/random.ts';
import type { Product } from '../workloads/workloads.ts';

const SHAPES = 48;
/** In multiply-adds. A smaller product would time the host, and a larger one takes its worst variant too long. */
const WORK = { least: 2 ** 24, most: 2 ** 33 };

function drawProducts(seed: number): Product[] {
  const extent = seededExtents(seed);
  const products: Product[] = [];
  while (products.length < SHAPES) {
    const product = { m: extent(1, 4096), k: extent(64, 4096), n: extent(64, 4096) };
    const work = product.m * product.k * product.n;
    if (WORK.least <= work && work <= WORK.most) products.push(product);
  }
  return products;
}

/** A line for each sample: M, K, N, the variant and its microseconds. */
export function measureVariants(host: Host, seed: number, effort: Effort): Promise<string[]> {
  return withWebgemm(host, {}, async (remote) => {
    const lines: string[] = [];
    const variants = (await remote.variants())!.product!;
    for (const product of drawProducts(seed)) {
      const w = drawnRow({ op: 'matmul', ...product });
      await remote.load(w);
      for (const variant of variants) {
        await remote.force('product', variant);
        const calls = callsPerBatch(await remote.warmUp(w, effort), effort);
        const samples: number[] = [];
        while (samples.length < effort.rounds) samples.push(await remote.time(w, calls));
        lines.push([product.m, product.k, product.n, variant, (1000 * typical(samples)).toFixed(1)].join(' '));
      }
      await remote.unload(w);
    }
    return lines;
  });
}
