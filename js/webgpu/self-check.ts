// A small computation with a known answer, which a GPU must get right before it is used.
import { makeContext } from '../context.js';
import { transpose } from '../ops/layout.js';
import { matmul } from '../ops/products.js';
import { sum } from '../ops/reductions.js';
import { within } from '../platform.js';
import type { Runtime } from '../runtime.js';
import type { DType } from '../types.js';
import type { WebGpuRuntime } from './runtime.js';

/** The sum of x @ xᵀ, where x is 1 to 82 in rows of two. It reads past the ends of buffers, and takes subgroups. */
const EXPECTED = 1681 ** 2 + 1722 ** 2;
const LEAST_F16 = 2 ** -24;

/** The right side is scaled down to subnormal f16, and the left side as far up. */
function compute(runtime: Runtime, deadline: number): Promise<number> {
  const context = makeContext(runtime, []);
  const x = (scale: number, dtype: DType) => {
    const values = Float32Array.from({ length: 82 }, (_, i) => (i + 1) * scale);
    return context.tensor(values, [41, 2], dtype);
  };
  const [reading] = context.scope(
    () => [sum(matmul(x(1 / LEAST_F16, 'f32'), transpose(x(LEAST_F16, 'f16')))).item()] as const,
  );
  return within(deadline, 'the self-check', reading);
}

export async function selfCheck(runtime: WebGpuRuntime, deadline: number): Promise<void> {
  let result = await compute(runtime, deadline);
  // WGSL allows a GPU to flush those subnormals.
  if (result === 0) {
    runtime.call('widenF16InSoftware');
    result = await compute(runtime, deadline);
  }
  if (result !== EXPECTED) throw new Error(`the GPU failed its self-check: it computed ${result} for ${EXPECTED}`);
  runtime.releaseIdle();
}
