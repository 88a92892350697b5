// Draws a valid call of any operation on a given tensor, for the random chains and the fuzzer.
import { laidOut } from './inputs.js';
import { ACTIVATIONS } from './reference/elementwise.js';
import { COMPARISONS, CONNECTIVES } from './reference/logic.js';
import { DTYPES, isFloat, range } from './reference/plain.js';
import { QUANTIZED } from './weights.js';

const EXTENTS = [1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 17, 33];

export function randomTensor(random, dtypes) {
  const shape = range(random.int(0, 4)).map((axis) => random.pick(axis < 2 ? EXTENTS : EXTENTS.slice(0, 7)));
  if (random.chance(0.03)) shape.push(0);
  return laidOut(random.values(random.shuffled(shape), random.pick(dtypes)), random.int(0, 7));
}

/** Functions of nothing that each give `[op, ...arguments]`, with `x` among the arguments. */
function candidates(random, x) {
  const { shape, dtype, data } = x;
  const [rank, float, bytes] = [shape.length, isFloat(dtype), dtype === 'i8' || dtype === 'u8'];
  const maybe = (make) => (random.chance() ? make() : undefined);
  const some = (extents, type = dtype) => laidOut(random.values(extents, type), random.int(0, 7));
  const fitting = () => shape.slice(random.int(0, rank)).map((extent) => (random.chance(0.3) ? 1 : extent));
  const axis = random.int(-rank, rank - 1);
  const axes = () => random.shuffled(range(rank)).slice(random.int(0, rank));
  const [extent, k, n] = [shape.at(axis), shape.at(-1), random.pick(EXTENTS)];
  const epilogue = () => ({
    bias: maybe(() => some([n])),
    activation: maybe(() => random.pick(Object.keys(ACTIVATIONS))),
  });
  const reduce = (...ops) => [random.pick(ops), x, { axis: maybe(axes), keepDims: random.chance() }];
  const either = (op, other) => [op, ...random.shuffled([x, other])];
  const positive = data.every((value) => value > 0.01);
  const image = float && rank === 4 && data.length > 0;
  const operand = () => maybe(() => some(fitting())) ?? random.int(0, 5);
  const picks = () => random.integers(shape.with(axis, random.int(1, 5)), 'i32', -extent, extent - 1);
  const scatter = (indices) => [
    'scatterElements',
    x,
    indices,
    some(indices.shape),
    { axis, reduction: maybe(() => (dtype === 'f16' ? 'none' : 'add')) },
  ];
  const attend = (keys) => [
    'attention',
    x,
    ...[k, n].map((size) => some([shape[0], 1, keys, size])),
    { scale: maybe(() => 0.1), causal: random.chance(), mask: maybe(() => some([keys])) },
  ];

  return [
    [true, () => either(random.pick(['add', 'sub', 'mul', 'maximum', 'minimum']), operand())],
    [true, () => either(random.pick(Object.keys({ ...COMPARISONS, ...CONNECTIVES })), operand())],
    [true, () => ['where', random.integers(fitting(), 'u8', 0, 1), ...random.shuffled([x, operand()])]],
    [true, () => [random.pick(['neg', 'abs', 'relu', 'relu6', 'logicalNot', 'sign']), x]],
    [true, () => ['clamp', x, operand(), maybe(operand) ?? Infinity]],
    [
      data.length > 0,
      () => ['pad', x, shape.map(() => [random.int(0, 1), random.int(0, 1)]), { mode: maybe(() => 'reflect') }],
    ],
    [
      data.length > 0,
      () => ['resize', x, shape.map(() => random.int(1, 6)), { mode: random.pick(['nearest', 'linear']) }],
    ],
    [true, () => ['cast', x, random.pick(float ? DTYPES : ['f32', 'f16'])]],
    [true, () => reduce('sum', 'l1', 'sumSquare', 'any', 'all')],
    [true, () => ['transpose', x, maybe(() => random.shuffled(range(rank)))]],
    [
      data.length > 0,
      () => ['reshape', x, random.pick([[-1], random.shuffled(shape), [extent ?? 1, -1], [1, -1, k ?? 1]])],
    ],
    [
      rank < 6,
      () => ['broadcastTo', x, [random.int(1, 2), ...shape.map((one) => (one === 1 ? random.int(1, 3) : one))]],
    ],
    [data.length > 0, () => reduce('max', 'min', ...(dtype === 'i32' ? [] : ['maxAbs']))],
    [
      rank > 0,
      () => [
        'slice',
        x,
        {
          axis,
          start: maybe(() => random.int(-extent, extent >> 1)),
          end: maybe(() => random.int(extent >> 1, extent + 1)),
          step: maybe(() => random.pick([2, -1])),
        },
      ],
    ],
    [rank > 0, () => ['concat', random.shuffled([x, some(shape.with(axis, random.int(0, 3)))]), { axis }]],
    [
      extent > 0,
      () => ['gather', x, random.integers(random.pick([[], [3], [2, 2]]), 'i32', -extent, extent - 1), { axis }],
    ],
    [extent > 0, () => ['gatherElements', x, picks(), { axis }]],
    [extent > 0, () => scatter(picks())],
    [rank > 0, () => ['cumsum', x, { axis, exclusive: random.chance(), reverse: random.chance() }]],
    [extent > 0, () => [random.pick(['argmax', 'argmin']), x, { axis, keepDims: random.chance() }]],
    [extent > 0, () => ['topK', x, random.int(1, extent), { axis, largest: random.chance() }]],
    [float, () => [random.pick(['exp', 'sigmoid', 'silu', 'tanh', 'gelu', 'erf', 'atan', 'softplus', 'leakyRelu']), x]],
    [float && rank > 0, () => [random.pick(['logSoftmax', 'normalize']), x, { axis }]],
    [float, () => ['div', x, random.reals(fitting(), random.pick(['f32', dtype]), 0.5, 2)]],
    [float, () => reduce('mean', 'l2', 'logSumExp')],
    [
      float && positive,
      () =>
        random.pick([
          ['log', x],
          ['sqrt', x],
          ['pow', x, 1.5],
        ]),
    ],
    [float && rank > 0, () => ['softmax', x, { axis, scale: maybe(() => 0.5), mask: maybe(() => some(fitting())) }]],
    [
      float && rank > 0,
      () => [
        'layerNorm',
        x,
        { axis: maybe(axes), scale: maybe(() => some(fitting())), bias: maybe(() => some(fitting())) },
      ],
    ],
    [float && rank > 0, () => ['rmsNorm', x, { axis, scale: maybe(() => some(fitting())) }]],
    [float && rank > 0, () => ['matmul', x, some([k, n]), { alpha: maybe(() => 0.3), ...epilogue() }]],
    [
      float && rank > 1,
      () => ['matmul', some([n, k]), x, { transposeB: true, c: maybe(() => some([n, 1])), beta: 0.7 }],
    ],
    [
      float && k > 0,
      () => ['matmul', x, random.pick(Object.values(QUANTIZED))(random, k, n), { alpha: 0.01, ...epilogue() }],
    ],
    [float, () => ['quantize', x, { scale: 0.03, zeroPoint: random.int(0, 9), dtype: random.pick(['i8', 'u8']) }]],
    [image, () => ['conv2d', x, some([n, shape[1], 3, 2]), { padding: 1, strides: random.int(1, 2), ...epilogue() }]],
    [image && k <= 256, () => attend(shape[2] + random.int(0, 9))],
    [
      float && rank > 1 && k > 1,
      () => ['rope', x, { size: k & ~1, interleaved: random.chance(), offset: random.int(0, 99) }],
    ],
    [
      image,
      () => [random.pick(['maxPool2d', 'avgPool2d']), x, { window: [2, 3], padding: 1, strides: maybe(() => 1) }],
    ],
    [
      image,
      () => [
        'convTranspose2d',
        x,
        some([shape[1], 2, 4, 2]),
        { strides: random.int(1, 2), outputPadding: maybe(() => 1) },
      ],
    ],
    [
      float && rank === 3 && data.length > 0,
      () => ['conv1d', x, some([n, shape[1], 3]), { padding: 1, ...epilogue() }],
    ],
    [
      bytes && rank === 4 && data.length > 0,
      () => ['conv2dInteger', x, some([3, shape[1], 2, 2]), { padding: 1, xZeroPoint: 7 }],
    ],
    [bytes, () => ['dequantize', x, { scale: 0.02, zeroPoint: maybe(() => some(fitting())) }]],
    [
      bytes && rank > 0,
      () => [
        'matmulInteger',
        x,
        some([k, n], random.pick(['i8', 'u8'])),
        {
          aZeroPoint: random.int(0, 200),
          bZeroPoint: maybe(() => some([n])),
          requantize: maybe(() => ({
            mode: 'fixed-point',
            multiplier: random.int(2 ** 30, 2 ** 31 - 1),
            exponent: -9,
          })),
          dtype: random.pick(['i32', 'i8', 'u8']),
        },
      ],
    ],
  ]
    .filter(([possible]) => possible)
    .map(([, make]) => make);
}

export const randomCall = (random, x) => random.pick(candidates(random, x))();
