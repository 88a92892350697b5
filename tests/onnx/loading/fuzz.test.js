// Seeded changes to sound models. Each is loaded and run, or gets a typed error, and leaves nothing on the context.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { WebGemmError } from 'webgemm';
import { Tensor } from 'webgemm/onnx';
import { Random } from '../../suite/random.js';
import { ctx, floats, held, longs, runOnce } from '../host.js';
import { network } from '../session/models.js';
import { float, model, node, tensor } from '../writer.js';

/** A GPU compiles shaders for many of the changed models. */
const ROUNDS = Number(process.env.WEBGEMM_FUZZ_ROUNDS ?? (ctx.backend === 'wasm' ? 250 : 60));

const ramp = (type, ...dims) => tensor(type, dims, Array(dims.reduce((count, extent) => count * extent, 1)).keys());

const IMAGES = {
  inputs: { x: 'float32[n,2,4,4]' },
  initializers: {
    filter: ramp('float32', 2, 2, 3, 3),
    scales: tensor('float32', [4], [1, 1, 2, 2]),
    one: tensor('int64', [1], [1]),
    end: tensor('int64', [1], [2n ** 63n - 1n]),
    codes: ramp('int8', 16, 4),
    scale: tensor('float32', [], [0.5]),
  },
  nodes: [
    node('Conv', 'x filter', 'filtered', { pads: [1, 1, 1, 1], strides: [1, 1], group: 1 }),
    node('MaxPool', 'filtered', 'pooled', { kernel_shape: [2, 2], strides: [2, 2] }),
    node('Resize', ['pooled', '', 'scales'], 'large', { mode: 'linear' }),
    node('Slice', 'large one end one', 'part'),
    node('Flatten', 'part', 'flat', { axis: 1 }),
    node('DequantizeLinear', 'codes scale', 'matrix'),
    node('Gemm', 'flat matrix', 'scores', { alpha: 0.5 }),
    node('TopK', 'scores one', 'best place'),
    node('Shape', 'scores', 'shape'),
    node('Expand', 'best shape', 'y'),
  ],
  outputs: { y: 'float32[n,4]', place: 'int64[n,1]' },
};

const SEEDS = {
  text: [network(2), { ids: longs([3, 1, 4]), flag: new Tensor('bool', [true], []) }],
  images: [IMAGES, { x: floats(new Float32Array(32).fill(1), [1, 2, 4, 4]) }],
};

function withOtherBytes(parts, random) {
  const bytes = [...model(parts)];
  const place = () => random.int(0, bytes.length - 1);
  const changes = [
    () => (bytes[place()] ^= 1 << random.int(0, 7)),
    () => (bytes[place()] = random.pick([0, 1, 127, 128, 255])),
    () => bytes.splice(place(), random.int(0, 4), ...random.bytes(random.int(0, 4))),
    () => bytes.copyWithin(place(), place(), place()),
  ];
  random.pick(changes)();
  return Uint8Array.from(bytes);
}

const ODD_NUMBERS = [-9, -2, -1, 0, 1, 2, 3, 7, 2 ** 31, -(2 ** 31), 2 ** 50];

/** These keep the encoding sound, so they reach the compiler and the operators. */
function withOtherGraph(parts, random) {
  const copy = structuredClone(parts);
  const { nodes, initializers } = copy;
  const listOf = (names) => (Array.isArray(names) ? names : names.split(' '));
  const odd = () => random.pick(ODD_NUMBERS);
  const victim = random.pick(nodes);
  const changes = [
    () => (victim.op = random.pick(nodes).op),
    () => (victim.inputs = random.shuffled(listOf(victim.inputs))),
    () => {
      const inputs = listOf(victim.inputs);
      const other = random.pick(['', ...Object.keys(initializers), ...listOf(random.pick(nodes).outputs)]);
      victim.inputs = inputs.toSpliced(random.int(0, inputs.length), 1, other);
    },
    () => {
      const { attributes } = random.pick(nodes.filter((each) => each.attributes));
      const values = [odd(), float(NaN), 'text', [], [odd(), odd()], [odd(), odd(), odd(), odd()]];
      attributes[random.pick(Object.keys(attributes))] = random.pick(values);
    },
    () => {
      const dims = Array.from({ length: random.int(0, 3) }, () => random.int(0, 3));
      const values = Array.from({ length: dims.reduce((count, extent) => count * extent, 1) }, odd);
      const type = random.pick(['float32', 'int64', 'int64', 'int8', 'bool', 'float16', 'float64']);
      initializers[random.pick(Object.keys(initializers))] = tensor(type, dims, values);
    },
  ];
  random.pick(changes)();
  return model(copy);
}

for (const [name, [parts, feeds]] of Object.entries(SEEDS)) {
  for (const mutate of [withOtherBytes, withOtherGraph]) {
    test(`the model of ${name}, ${mutate.name}`, async () => {
      const [before, expected] = [held(), await runOnce(parts, feeds)];
      let failures = 0;
      for (let round = 0; round < ROUNDS; round++) {
        await runOnce(mutate(parts, new Random(`${name} ${round}`)), feeds).catch((error) => {
          assert.ok(error instanceof WebGemmError && error.code !== 'device-lost', `round ${round}: ${error.stack}`);
          failures++;
        });
        assert.deepEqual(held(), before, `round ${round} leaks`);
      }
      assert.ok(failures > 0 && failures < ROUNDS, `${failures} of the changed models failed`);
      assert.deepEqual(await runOnce(parts, feeds), expected);
    });
  }
}
