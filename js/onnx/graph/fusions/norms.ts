// Layer norms and RMS norms that exporters spell out, and batch norms that follow a convolution.
import { add, layerNorm, mul, reshape, rmsNorm } from 'webgemm';
import { batchNormFactors } from '../../operators/norms.js';
import { widened } from '../../values/arithmetic.js';
import { along } from '../../values/shapes.js';
import type { Value } from '../../values/value.js';
import type { Step } from '../step.js';
import {
  constant,
  either,
  fused,
  type Fusion,
  type Match,
  near,
  op,
  type Pattern,
  scalarOf,
  stepOf,
  tag,
  type View,
} from './patterns.js';

const x = tag('x');

/** Those of a mean that keeps them, if they are the same on every run. */
function axesOf({ attributes, inputs }: Step, view: View): readonly number[] | undefined {
  const axes = (attributes.axes as number[] | undefined) ?? view.constants.get(inputs[1]!)?.numbers;
  return attributes.keepdims && axes?.length ? axes : undefined;
}

/** `value` over its root mean square. */
function normalized(value: Pattern): Pattern {
  const square = either(op('Pow', value, near(2)), op('Mul', value, value));
  const variance = op('Add', tag('meanSquare', op('ReduceMean', square)), constant('epsilon'));
  const deviation = op('Sqrt', variance);
  const inverse = either(op('Reciprocal', deviation), op('Div', near(1), deviation), op('Pow', variance, near(-0.5)));
  return either(op('Div', value, deviation), op('Mul', value, inverse));
}

const broadcastsTo = ({ dims }: Value, { dims: own, rank }: Value): boolean =>
  rank <= dims.length && own.every((extent, axis) => extent === 1 || extent === dims.at(axis - rank));

function norm(match: Match, view: View): Step[] | undefined {
  const axis = axesOf(stepOf(match, 'meanSquare', view), view);
  const epsilon = scalarOf(match.names.epsilon!, view)?.item;
  const isCentred = match.names.mean !== undefined;
  if (!axis || epsilon === undefined || !(epsilon >= 0)) return undefined;
  if (isCentred && `${axesOf(stepOf(match, 'mean', view), view)}` !== `${axis}`) return undefined;
  return fused(isCentred ? 'LayerNorm' : 'RmsNorm', match, ({ x: input, scale, bias }) => {
    if ([scale, bias].some((value) => value && !broadcastsTo(input!, value))) return undefined;
    const options = { axis, epsilon, scale: scale?.tensor };
    return isCentred ? layerNorm(input!.tensor, { ...options, bias: bias?.tensor }) : rmsNorm(input!.tensor, options);
  });
}

const layer = normalized(op('Sub', x, tag('mean', op('ReduceMean', x))));
const scaled = (inner: Pattern) => op('Mul', inner, constant('scale'));

/** The filter and the bias that do the work of both. */
function foldingStep(batchNorm: Step, convolution: Step): Step {
  const [, filter, bias = ''] = convolution.inputs;
  const name = batchNorm.outputs[0];
  const [type] = convolution.types;
  return {
    ...batchNorm,
    inputs: [filter!, bias, ...batchNorm.inputs.slice(1)],
    outputs: [`${name} (filter)`, `${name} (bias)`],
    types: [type!, type!],
    packings: [],
    kernel(weights: Value, offset: Value | undefined, ...statistics: Value[]) {
      const [factor, shift] = batchNormFactors(batchNorm.attributes.epsilon as number, statistics);
      const byOutput = reshape(factor, along(0, weights.rank));
      return [mul(widened(weights), byOutput), offset ? add(mul(widened(offset), factor), shift) : shift];
    },
  };
}

function foldBatchNorm(match: Match, view: View): Step[] | undefined {
  const [convolution, batchNorm] = match.steps as [Step, Step];
  const parameters = [...convolution.inputs.slice(1), ...batchNorm.inputs.slice(1)];
  if (view.uses.get(convolution.outputs[0]!) !== 1 || !parameters.every((name) => view.constants.has(name))) {
    return undefined;
  }
  const folding = foldingStep(batchNorm, convolution);
  return [
    folding,
    { ...convolution, inputs: [convolution.inputs[0]!, ...folding.outputs], outputs: batchNorm.outputs },
  ];
}

export const NORMS: Fusion[] = [
  {
    roots: ['Add', 'Mul', 'Div'],
    pattern: either(
      op('Add', scaled(layer), constant('bias')),
      scaled(layer),
      layer,
      scaled(normalized(x)),
      normalized(x),
    ),
    replace: norm,
  },
  { roots: ['BatchNormalization'], pattern: op('BatchNormalization', op('Conv')), replace: foldBatchNorm },
];
