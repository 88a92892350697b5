// How far results lie from the oracle's.
import assert from 'node:assert/strict';

export function largestDifference(actual, expected) {
  assert.equal(actual.length, expected.length);
  return Math.max(...expected.map((value, i) => Math.abs((actual[i] ?? NaN) - value)));
}

export function cosineSimilarity(a, b) {
  return a.reduce((total, value, i) => total + value * b[i], 0) / Math.hypot(...a) / Math.hypot(...b);
}

export function assertAtMost(value, bound, what) {
  assert.ok(value <= bound, `${what} is ${value}, above ${bound}`);
}

/** Checks what `quantizedLayers` gave. Returns the largest errors, as shares of a layer's largest output. */
export function checkQuantizedLayers(layers, results) {
  const errors = layers.map((layer, index) => {
    const sampled = (kind) => results[index][kind].flat().filter((_, i) => i % layer.stride === 0);
    const error = (kind) => largestDifference(sampled(kind), layer.float) / Math.max(...layer.float.map(Math.abs));
    if (layer.format === 'int8') assert.deepEqual(sampled('integer'), layer.integer, `${layer.inputs[0]} in integers`);
    assertAtMost(error('float'), 1e-5, `The error of ${layer.inputs[0]}`);
    // Exact arithmetic on these activations, rounded to 8 bits, is itself up to 0.013 away.
    assertAtMost(error('rounded'), 2e-2, `The error of ${layer.inputs[0]} with compute: 'int8'`);
    return { float: error('float'), rounded: error('rounded') };
  });
  const largest = (kind) => Math.max(...errors.map((error) => error[kind])).toPrecision(2);
  return `largest error ${largest('float')}, and ${largest('rounded')} with compute: 'int8'`;
}
