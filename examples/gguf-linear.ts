// A linear layer straight from a quantized tensor of a GGUF file. The weights stay quantized.
import { matmul, type Context, type Tensor } from 'webgemm';
import { openGguf, type Source, type WeightsType } from 'webgemm/llm';

export async function loadLinear(ctx: Context, source: Source, name: string) {
  using file = await openGguf(source);
  for await (const { type, shape, data } of file.read((tensor) => tensor.name === name)) {
    const [n, k] = shape as [outputs: number, inputs: number];
    // It refuses a type that it cannot multiply by.
    const weights = await ctx.loadWeights({ format: 'gguf', type: type as WeightsType, k, n, data });
    return {
      /** From [..., inputs] to [..., outputs]. As in llama.cpp, x may be rounded to 8 bits for speed. */
      apply: (x: Tensor): Tensor => matmul(x, weights, { compute: 'int8' }),
      dispose: () => weights.dispose(),
    };
  }
  throw new Error(`The file has no tensor named ${name}`);
}
