// Small models for the page that tries a visitor's model.
import { external, model, node, rawOf, tensor, typeNumber } from '../onnx/writer.js';

const ramp = (count) => Array.from({ length: count }, (_, i) => Math.sin(i));
const toFloat = (input, output) => node('Cast', input, output, { to: typeNumber('float32') });

export const MARKUP = '<img src=x onerror=alert(1)>';

/** ONNX Runtime refuses an id beyond the table, and a mask with a zero in it gives an infinity. */
export const decoder = model({
  inputs: {
    input_ids: 'int64[batch_size,sequence_length]',
    attention_mask: 'int64[batch_size,?]',
    'past_key_values.0.key': 'float32[batch_size,past_sequence_length,8]',
  },
  initializers: {
    table: tensor('float32', [10, 8], ramp(80)),
    weights: tensor('float32', [8, 8], ramp(64)),
    last: tensor('int64', [1], [2]),
  },
  nodes: [
    node('Gather', 'table input_ids', 'embedded'),
    node('Concat', 'past_key_values.0.key embedded', 'present', { axis: 1 }),
    node('MatMul', 'present weights', 'product'),
    toFloat('attention_mask', 'mask'),
    node('Unsqueeze', 'mask last', 'column'),
    node('Div', 'product column', [MARKUP]),
  ],
  outputs: { [MARKUP]: 'float32[batch_size,?,8]', present: 'float32' },
});

export const TYPES = ['float32', 'float16', 'int64', 'int32', 'uint32', 'int16', 'int8', 'uint8', 'bool'];

/** Hands back an input of each type, one of unknown rank, and noise that no two libraries draw alike. */
export const everyType = model({
  inputs: { ...Object.fromEntries(TYPES.map((type) => [`${type}_in`, `${type}[?,4]`])), any: 'float32' },
  nodes: [
    ...TYPES.map((type) => node('Identity', `${type}_in`, type)),
    node('RandomUniformLike', 'float32_in', 'noise'),
    node('Log', 'any', 'logarithm'),
  ],
  outputs: { ...Object.fromEntries(TYPES.map((type) => [type, type])), noise: 'float32', logarithm: 'float32' },
});

const addition = (w) =>
  model({
    inputs: { x: 'float32[batch,4]' },
    initializers: { w },
    nodes: [node('Add', 'x w', 'y')],
    outputs: { y: 'float32[batch,4]' },
  });

export const sum = addition(tensor('float32', [4], ramp(4)));
export const withoutWeights = addition(external('float32', [4], { location: 'weights/sum.bin' }));
export const weights = rawOf('float32', ramp(4));

/** onnxruntime-web has no Mod on WebGPU. */
export const remainder = model({
  inputs: { x: 'int32[4]' },
  initializers: { divisor: tensor('int32', [1], [3]) },
  nodes: [node('Mod', 'x divisor', 'y')],
  outputs: { y: 'int32[4]' },
});

export const unsupported = model({
  inputs: { x: 'float32[4]' },
  nodes: [node('Mine', 'x', 'a'), node(MARKUP, 'a', 'y')],
  outputs: { y: 'float32' },
});
