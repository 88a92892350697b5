// A small computation with a known answer, which a GPU must get right before it is used.
import { makeContext } from '../context.js';
import { transpose } from '../ops/layout.js';
import { matmul } from '../ops/products.js';
import { sum } from '../ops/reductions.js';
import { within } from '../platform.js';
import type { Runtime } from '../runtime.js';

/** The sum of x @ xᵀ, where x is 1 to 82 in rows of two. It reads past the ends of buffers, and takes subgroups. */
const EXPECTED = 1681 ** 2 + 1722 ** 2;

export async function selfCheck(runtime: Runtime, deadline: number): Promise<void> {
  const context = makeContext(runtime, []);
  const [reading] = context.scope(() => {
    const x = context.tensor(
      new Float32Array(82).map((_, i) => i + 1),
      [41, 2],
    );
    return [sum(matmul(x, transpose(x))).item()] as const;
  });
  const result = await within(deadline, 'the self-check', reading);
  if (result !== EXPECTED) throw new Error(`the GPU failed its self-check: it computed ${result} for ${EXPECTED}`);
  runtime.releaseIdle();
}
