// Layer norms and RMS norms that exporters spell out.
import { layerNorm, rmsNorm } from 'webgemm';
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
  marked,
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
  const variance = op('Add', marked('meanSquare', op('ReduceMean', square)), constant('epsilon'));
  const deviation = op('Sqrt', variance);
  const inverse = either(op('Reciprocal', deviation), op('Div', near(1), deviation), op('Pow', variance, near(-0.5)));
  return either(op('Div', value, deviation), op('Mul', value, inverse));
}

const broadcastsTo = ({ dims }: Value, { dims: own, rank }: Value): boolean =>
  rank <= dims.length && own.every((extent, axis) => extent === 1 || extent === dims.at(axis - rank));

function norm(match: Match, view: View): Step[] | undefined {
  const axis = axesOf(match.marks.meanSquare!, view);
  const epsilon = scalarOf(match.names.epsilon!, view)?.item;
  const isCentred = match.marks.mean !== undefined;
  if (!axis || epsilon === undefined || !(epsilon >= 0)) return undefined;
  if (isCentred && `${axesOf(match.marks.mean!, view)}` !== `${axis}`) return undefined;
  return fused(isCentred ? 'LayerNorm' : 'RmsNorm', match, ({ x: input, scale, bias }) => {
    if ([scale, bias].some((value) => value && !broadcastsTo(input!, value))) return undefined;
    const options = { axis, epsilon, scale: scale?.tensor };
    return isCentred ? layerNorm(input!.tensor, { ...options, bias: bias?.tensor }) : rmsNorm(input!.tensor, options);
  });
}

const layer = normalized(op('Sub', x, marked('mean', op('ReduceMean', x))));
const scaled = (inner: Pattern) => op('Mul', inner, constant('scale'));

const rms = normalized(x);

export const NORMS: Fusion = {
  roots: ['Add', 'Mul', 'Div'],
  pattern: either(op('Add', scaled(layer), constant('bias')), scaled(layer), layer, scaled(rms), rms),
  replace: norm,
};
