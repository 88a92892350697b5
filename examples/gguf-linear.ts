// A linear layer straight from the bytes of a quantized tensor in a GGUF file. The weights stay quantized.
import { matmul, type Context, type Tensor, type WeightsSource } from 'webgemm';

/** What a GGUF parser tells of a tensor, with its bytes. */
export interface GgufTensor {
  type: Extract<WeightsSource, { format: 'gguf' }>['type'];
  /** GGUF lists the innermost extent first. */
  dimensions: readonly [inputs: number, outputs: number];
  bytes: Uint8Array;
}

export function loadLinear(ctx: Context, { type, dimensions: [k, n], bytes }: GgufTensor) {
  const weights = ctx.weights({ format: 'gguf', type, k, n, data: bytes });
  const compute = type.startsWith('Q') ? 'int8' : 'f32';
  return {
    /** From [..., inputs] to [..., outputs]. As in llama.cpp, x may be rounded to 8 bits for speed. */
    apply: (x: Tensor): Tensor => matmul(x, weights, { compute }),
    dispose: () => weights.dispose(),
  };
}
