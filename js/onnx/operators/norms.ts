// Normalizations.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { type Node, operator } from '../graph/node.js';
import { widened } from '../values/arithmetic.js';
import { reshape } from '../values/layout.js';
import { along, axisOf, indicesTo } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';

const { add, div, mul, sqrt, sub } = core;

/** The core always computes in f32, which is what `stash_type` can ask for. */
export function epsilonOf(node: Node, fallback = 1e-5): number {
  node.ignore('stash_type');
  return node.float('epsilon', fallback);
}

const axesFrom = (axis: number, { rank }: Value): number[] => indicesTo(rank, axisOf(axis, rank));

const inverseDeviation = (centred: Tensor, axis: number[], epsilon: number): Tensor =>
  core.reciprocal(sqrt(add(core.mean(mul(centred, centred), { axis, keepDims: true }), epsilon)));

const LayerNormalization = operator([2, 3], (node) => {
  const [first, epsilon] = [node.int('axis', -1), epsilonOf(node)];
  const givesStatistics = node.outputs.slice(1).some(Boolean);
  node.gives(node.typeOf(0), 'float32', 'float32');
  return (x, scale, bias?: Value) => {
    const axis = axesFrom(first, x);
    const result = core.layerNorm(x.tensor, { axis, epsilon, scale: scale.tensor, bias: bias?.tensor });
    if (!givesStatistics) return result;
    const mean = core.mean(widened(x), { axis, keepDims: true });
    return [result, mean, inverseDeviation(sub(x.tensor, mean), axis, epsilon)];
  };
});

const RMSNormalization = operator(2, (node) => {
  const [first, epsilon] = [node.int('axis', -1), epsilonOf(node)];
  node.gives(node.typeOf(1));
  return (x, scale) => core.rmsNorm(x.tensor, { axis: axesFrom(first, x), epsilon, scale: scale.tensor });
});

/** What multiplies each channel, and what is then added. `statistics` are the scale, bias, mean and variance. */
export function batchNormFactors(epsilon: number, statistics: readonly Value[]): [Tensor, Tensor] {
  const [scale, bias, mean, variance] = statistics.map(widened);
  const factor = div(scale!, sqrt(add(variance!, epsilon)));
  return [factor, sub(bias!, mul(mean!, factor))];
}

const BatchNormalization = operator(5, (node) => {
  const epsilon = epsilonOf(node);
  node.ignore('momentum');
  node.only('training_mode', 0);
  node.only('spatial', 1);
  const packed = node.packs([1, 2, 3, 4], (resources, ...constants) => {
    const statistics = constants.map(({ value }) => value);
    return resources.tensors(() => batchNormFactors(epsilon, statistics));
  });
  return (x, ...statistics) => {
    const byChannel = (each: Tensor) => core.reshape(each, x.rank > 1 ? along(1, x.rank) : [-1]);
    const [factor, shift] = (packed.value ?? batchNormFactors(epsilon, statistics)).map(byChannel);
    return add(mul(x.tensor, factor!), shift!);
  };
});

/** `scale` and `bias` have a value for each channel, or for each group. */
export function groupNorm(x: Value, groups: number, scale: Value, bias: Value, epsilon: number): Tensor {
  const grouped = reshape(x, [x.dims[0]!, groups, x.dims[1]! / groups, countOf(x.dims.slice(2))]);
  const [factors, shifts] = [scale, bias].map((each) => reshape(each, [groups, -1, 1]).tensor);
  const axis = [2, 3];
  // The norm would copy out factors that change within a row.
  const result =
    scale.count === groups
      ? core.layerNorm(grouped.tensor, { axis, epsilon, scale: factors, bias: shifts })
      : add(mul(core.layerNorm(grouped.tensor, { axis, epsilon }), factors!), shifts!);
  return core.reshape(result, x.dims);
}

const InstanceNormalization = operator(3, (node) => {
  const epsilon = epsilonOf(node);
  return (x, scale, bias) => groupNorm(x, x.dims[1]!, scale, bias, epsilon);
});

const GroupNormalization = operator(3, (node) => {
  const [groups, epsilon] = [node.requiredInt('num_groups'), epsilonOf(node)];
  return (x, scale, bias) => groupNorm(x, groups, scale, bias, epsilon);
});

const MeanVarianceNormalization = operator(1, (node) => {
  const [options, epsilon] = [{ axis: node.ints('axes') ?? [0, 2, 3], keepDims: true }, epsilonOf(node, 1e-9)];
  return (x) => {
    const centred = sub(x.tensor, core.mean(widened(x), options));
    return div(centred, add(sqrt(core.mean(mul(centred, centred), options)), epsilon));
  };
});

const LpNormalization = operator(1, (node) => {
  const [axis, p] = [node.int('axis', -1), node.int('p', 2)];
  if (p !== 1 && p !== 2) node.refuse(`p = ${p}`);
  // The least normal f32, so that only a row of zeros meets it.
  return (x) => core.normalize(x.tensor, { axis, p: p as 1 | 2, epsilon: 2 ** -126 });
});

const LRN = operator(1, (node) => {
  const size = node.requiredInt('size');
  const [alpha, beta, bias] = [node.float('alpha', 1e-4), node.float('beta', 0.75), node.float('bias', 1)];
  return (x) => {
    // With the channels as an image's rows, pooling finds the mean of each one's neighbours.
    const planes = widened(reshape(x, [x.dims[0]!, 1, x.dims[1]!, countOf(x.dims.slice(2))]));
    const padding = [Math.floor((size - 1) / 2), Math.ceil((size - 1) / 2), 0, 0] as const;
    const means = core.avgPool2d(mul(planes, planes), { window: [size, 1], strides: 1, padding, countPadding: true });
    return core.reshape(div(planes, core.pow(add(mul(means, alpha), bias), beta)), x.dims);
  };
});

export const NORMS = {
  LayerNormalization,
  RMSNormalization,
  // ONNX Runtime's name for it, which it keeps in ONNX's own domain.
  SimplifiedLayerNormalization: RMSNormalization,
  BatchNormalization,
  InstanceNormalization,
  GroupNormalization,
  MeanVarianceNormalization,
  LpNormalization,
  LRN,
};
