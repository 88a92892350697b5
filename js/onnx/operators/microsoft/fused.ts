// The operators that ONNX Runtime's optimizer fuses. The core fuses them again.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { show } from '../../../check.js';
import { type Node, type Operator, operator } from '../../graph/node.js';
import { sumOf, widened } from '../../values/arithmetic.js';
import { channelsFirst, channelsLast, reshape, split, transpose } from '../../values/layout.js';
import { extentsOf, indicesTo } from '../../values/shapes.js';
import type { Value } from '../../values/value.js';
import { ACTIVATION_FUNCTIONS, swish } from '../activations.js';
import { convolutionOf } from '../convolution.js';
import { epsilonOf, groupNorm } from '../norms.js';
import { gemmOf, rightHandSide } from '../products.js';

const { add } = core;

const biased = (x: Value, bias: Value | undefined): Tensor => sumOf(x.tensor, bias?.tensor);

const gelu = (inputs: [number, number], approximate: 'none' | 'tanh'): Operator =>
  operator(inputs, () => (x, bias?: Value) => core.gelu(biased(x, bias), { approximate }));

/** The norm of the sum of the input, a residual and a bias. The fourth output is that sum. */
function skipNorm(node: Node, normalize: (sum: Tensor, epsilon: number, inputs: Value[]) => Tensor, biasPlace: number) {
  const epsilon = epsilonOf(node, 1e-12);
  if (node.outputs[1] || node.outputs[2]) node.refuse('its statistics as outputs');
  node.gives(node.typeOf(0), 'float32', 'float32', node.typeOf(0));
  return (...inputs: Value[]) => {
    const sum = sumOf(widened(inputs[0]!), inputs[biasPlace]?.tensor, inputs[1]!.tensor);
    const [result, unused] = [normalize(sum, epsilon, inputs), inputs[0]!.onHost([], [0], 'float32')];
    return [result, unused, unused, sum];
  };
}

const SkipLayerNormalization = operator([3, 5], (node) =>
  skipNorm(
    node,
    (sum, epsilon, [, , scale, bias]) => core.layerNorm(sum, { epsilon, scale: scale!.tensor, bias: bias?.tensor }),
    4,
  ),
);

const SkipSimplifiedLayerNormalization = operator([3, 4], (node) =>
  skipNorm(node, (sum, epsilon, [, , scale]) => core.rmsNorm(sum, { epsilon, scale: scale!.tensor }), 3),
);

const EmbedLayerNormalization = operator([1, 9], (node) => {
  const epsilon = epsilonOf(node, 1e-12);
  // Either way the second output counts the tokens.
  node.ignore('mask_index_type');
  node.gives(node.typeOf(2), 'int32', node.typeOf(2));
  return (ids, segmentIds: Value | undefined, words, places, segments, scale, bias, ...optional: Value[]) => {
    const [mask, positions] = optional;
    const [{ ctx }, [batch, tokens]] = [ids, extentsOf('input_ids', ids.dims, 2)];
    const sum = sumOf(
      core.cast(core.gather(words.tensor, ids.tensor), 'f32'),
      core.gather(places.tensor, positions?.tensor ?? ctx.arange(0, tokens)),
      segmentIds && core.gather(segments.tensor, segmentIds.tensor),
    );
    const counts = mask ? core.sum(core.equal(mask.tensor, 1), { axis: 1 }) : ctx.full([batch], 0, 'i32');
    return [core.layerNorm(sum, { epsilon, scale: scale.tensor, bias: bias.tensor }), counts, sum];
  };
});

/** The activation that a node names. `parameters` are its own, in order. */
function activationOf(node: Node, parameters: (number | undefined)[]): core.Unary {
  const name = node.string('activation', '');
  if (name === 'Clip') return (x) => core.clamp(x, parameters[0]!, parameters[1]!);
  if (Object.hasOwn(ACTIVATION_FUNCTIONS, name)) {
    const left = [...parameters];
    return ACTIVATION_FUNCTIONS[name as keyof typeof ACTIVATION_FUNCTIONS]((_, fallback) => left.shift() ?? fallback);
  }
  if (name) node.refuse(`the activation ${show(name)}`);
  return (x) => x;
}

const FusedConv = operator([2, 4], (node) => {
  const convolve = convolutionOf(node);
  const activate = activationOf(node, node.list('floats', 'activation_params') ?? []);
  return (x, filter, bias?: Value, residual?: Value) => activate(sumOf(convolve(x, filter, bias), residual?.tensor));
});

const FusedGemm = operator([2, 3], (node) => {
  const parameters = ['alpha', 'beta', 'gamma'].flatMap((name) => node.float(`activation_${name}`) ?? []);
  const [multiply, activate] = [gemmOf(node), activationOf(node, parameters)];
  return (a, b, c?: Value) => activate(multiply(a, b, c));
});

const FusedMatMul = operator(2, (node) => {
  const options = { alpha: node.float('alpha', 1), transposeA: node.flag('transA') };
  const [movesA, movesB] = [node.flag('transBatchA'), node.flag('transBatchB')];
  const right = rightHandSide(node, 1, node.flag('transB'));
  /** The first axis goes just before the last. */
  const moved = (x: Value) => transpose(x, [...indicesTo(x.rank - 1, 1), 0, x.rank - 1]);
  return (a, b) => {
    const [matrix, layout] = right(movesB ? moved(b) : b);
    return core.matmul((movesA ? moved(a) : a).tensor, matrix, { ...options, ...layout });
  };
});

const NhwcConv = operator([2, 3], (node) => {
  const convolve = convolutionOf(node, 'channels-last');
  return (x, filter, bias?: Value) => channelsLast(convolve(x.onDevice(channelsFirst(x.tensor)), filter, bias));
});

function groupNormOf(node: Node): (x: Value, scale: Value, bias: Value) => Tensor {
  const [groups, epsilon] = [node.requiredInt('groups'), epsilonOf(node)];
  const [isChannelsLast, activates] = [node.flag('channels_last', true), node.flag('activation')];
  return (x, scale, bias) => {
    const normalized = groupNorm(
      isChannelsLast ? x.onDevice(channelsFirst(x.tensor)) : x,
      groups,
      scale,
      bias,
      epsilon,
    );
    const result = activates ? core.silu(normalized) : normalized;
    return isChannelsLast ? channelsLast(result) : result;
  };
}

/** The norm of the sum of the input, a residual and a bias. The second output is that sum. */
const SkipGroupNorm = operator([4, 5], (node) => {
  const normalize = groupNormOf(node);
  node.only('channels_last', 1);
  node.gives(node.typeOf(0), node.typeOf(0));
  return (x, scale, shift, residual, bias?: Value) => {
    const perPixel = residual.rank === 2 ? reshape(residual, residual.dims.toSpliced(1, 0, 1, 1)) : residual;
    const sum = x.onDevice(add(biased(x, bias), perPixel.tensor));
    return [normalize(sum, scale, shift), sum];
  };
});

const BiasSplitGelu = operator(2, () => (x, bias) => {
  const half = x.dims.at(-1)! / 2;
  const [values, gates] = split(x.onDevice(add(widened(x), bias.tensor), 'float32'), x.rank - 1, [half, half]);
  return core.mul(values!.tensor, core.gelu(gates!.tensor));
});

export const FUSED = {
  Gelu: gelu([1, 1], 'none'),
  BiasGelu: gelu([2, 2], 'none'),
  FastGelu: gelu([1, 2], 'tanh'),
  QuickGelu: operator(1, (node) => {
    const apply = swish(node.float('alpha', 1.702));
    return (x) => apply(x.tensor);
  }),
  BiasSplitGelu,
  BiasAdd: operator(3, () => (x, bias, residual) => add(biased(x, bias), residual.tensor)),
  SkipLayerNormalization,
  SkipSimplifiedLayerNormalization,
  EmbedLayerNormalization,
  GroupNorm: operator(3, groupNormOf),
  SkipGroupNorm,
  NhwcConv,
  FusedConv,
  FusedGemm,
  FusedMatMul,
};
