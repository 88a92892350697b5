// Runs the examples and real weights in a page, and hands back plain numbers. The inputs mirror oracle.py.
import proto from 'onnx-proto';
import { createContext, matmul, matmulInteger } from 'webgemm';
import { loadMiniLM } from '../../examples/minilm.ts';
import { shadeCircle } from '../../examples/own-shader.ts';
import { loadResNet18 } from '../../examples/resnet.ts';

const ACTIVATION_ZERO_POINT = 119;

const download = async (path) => (await fetch(`/models/${path}`)).arrayBuffer();
const patternBytes = (length) => Uint8Array.from({ length }, (_, i) => (i * i * 31 + i * 7) % 251);

function syntheticImage(width, height) {
  const data = Uint8ClampedArray.from({ length: 4 * width * height }, (_, i) => {
    const [channel, x, y] = [i % 4, (i >> 2) % width, Math.floor(i / 4 / width)];
    return ((x - 20) ** 2 + (y - 30) ** 2 + channel * (3 * x + 40)) % 256;
  });
  return { data, width, height };
}

/** ONNX keeps a tensor's values either as bytes or as a list. */
function valuesOf({ rawData, floatData, int32Data }, Type) {
  return rawData.length ? new Type(new Uint8Array(rawData).buffer) : Type.from([...floatData, ...int32Data]);
}

function weightsSource(initializers, { format, k, n, blockSize, inputs }) {
  const input = (index, Type) => inputs[index] && valuesOf(initializers.get(inputs[index]), Type);
  const Codes = format === 'int8' ? Int8Array : Uint8Array;
  const parts = { data: input(0, Codes), scales: input(1, Float32Array), zeroPoints: input(2, Codes) };
  return { format, k, n, ...parts, ...(format === 'int8' ? { layout: 'kn' } : { bits: 4, blockSize }) };
}

export async function open(backend) {
  const ctx = await createContext({ backend });
  const read = (compute) => {
    const result = ctx.scope(compute);
    return result.array().finally(() => result.dispose());
  };
  return {
    liveTensors: () => ctx.memory().tensors,

    async minilm(path, bits, batches) {
      const model = loadMiniLM(ctx, await download(path), { bits: bits ?? undefined });
      return Promise.all(batches.map((batch) => read(() => model.embed(batch)))).finally(model.dispose);
    },

    async resnet(path, width, height) {
      const model = loadResNet18(ctx, await download(path));
      return read(() => model.classify(syntheticImage(width, height))).finally(model.dispose);
    },

    shadeCircle: (count, light) => read(() => shadeCircle(ctx, count, light)),

    /** For each layer of an ONNX file, the products of `rows` rows of a pattern with its quantized weights. */
    async quantizedLayers(path, layers) {
      const { graph } = proto.onnx.ModelProto.decode(new Uint8Array(await download(path)));
      const initializers = new Map(graph.initializer.map((tensor) => [tensor.name, tensor]));
      const results = [];
      for (const layer of layers) {
        const weights = ctx.weights(weightsSource(initializers, layer));
        const [codes, shape] = [patternBytes(layer.rows * layer.k), [layer.rows, layer.k]];
        const floats = Float32Array.from(codes, (code) => (code - ACTIVATION_ZERO_POINT) / 64);
        const integer = () => matmulInteger(ctx.tensor(codes, shape), weights, { aZeroPoint: ACTIVATION_ZERO_POINT });
        results.push({
          float: await read(() => matmul(ctx.tensor(floats, shape), weights)),
          rounded: await read(() => matmul(ctx.tensor(floats, shape), weights, { compute: 'int8' })),
          integer: layer.format === 'int8' ? await read(integer) : undefined,
        });
        weights.dispose();
      }
      return results;
    },
  };
}
