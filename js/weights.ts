// Passes each format of weights to its importer.
import { type HostArray, typedArray } from './arrays.js';
import * as check from './check.js';
import type { Runtime } from './runtime.js';
import { WeightsHandle } from './tensor.js';
import type { Weights } from './types.js';

const KEYS = {
  dense: ['layout', 'quantize'],
  int8: ['layout', 'scales', 'zeroPoints'],
  'matmul-nbits': ['bits', 'blockSize', 'scales', 'zeroPoints'],
  gguf: ['type'],
} as const;

const DEFAULT_BLOCK_SIZE = 32;
const ggufType = check.oneOf(
  'F32',
  'F16',
  'BF16',
  'Q4_0',
  'Q4_1',
  'Q5_0',
  'Q5_1',
  'Q8_0',
  'Q2_K',
  'Q3_K',
  'Q4_K',
  'Q5_K',
  'Q6_K',
  'IQ4_NL',
  'IQ4_XS',
  'MXFP4',
);

const arrayOrNumber = (name: string, value: unknown): [HostArray | undefined, number | undefined] =>
  typeof value === 'number'
    ? [undefined, check.finite(name, value)]
    : [check.optional(typedArray, name, value), undefined];

export function importWeights(runtime: Runtime, source: unknown): Weights {
  const format = check.oneOf('dense', 'int8', 'matmul-nbits', 'gguf')('format', check.record('source', source).format);
  const given = check.options(source, ['format', 'k', 'n', 'data', ...KEYS[format]], 'source');
  const [k, n, data] = [check.integer('k', given.k), check.integer('n', given.n), typedArray('data', given.data)];
  const layout = () => check.oneOf('kn', 'nk')('layout', given.layout);
  const zeros = () => arrayOrNumber('zeroPoints', given.zeroPoints);
  const importers = {
    dense() {
      const { bits, blockSize = DEFAULT_BLOCK_SIZE } = check.options(given.quantize, ['bits', 'blockSize'], 'quantize');
      const wanted = given.quantize === undefined ? undefined : check.integer('quantize.bits', bits);
      return runtime.call('denseWeights', k, n, data, layout(), wanted, check.integer('quantize.blockSize', blockSize));
    },
    int8: () => runtime.call('int8Weights', k, n, data, layout(), ...arrayOrNumber('scales', given.scales), ...zeros()),
    'matmul-nbits'() {
      const [bits, blockSize] = [check.integer('bits', given.bits), check.integer('blockSize', given.blockSize)];
      return runtime.call('nbitsWeights', k, n, data, bits, blockSize, typedArray('scales', given.scales), ...zeros());
    },
    gguf: () => runtime.call('ggufWeights', k, n, data, ggufType('type', given.type)),
  };
  return new WeightsHandle(runtime, importers[format](), k, n);
}
