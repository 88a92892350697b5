// Folds a batch norm into the filter and the bias of the convolution before it. A frozen one is a product and a sum.
import { add, mul, reshape, type Tensor } from 'webgemm';
import { batchNormFactors } from '../../operators/norms.js';
import { widened } from '../../values/arithmetic.js';
import { along } from '../../values/shapes.js';
import { haveSameItems, type Value } from '../../values/value.js';
import type { Step } from '../step.js';
import { constant, type Fusion, isShared, type Match, op, tag, type View } from './patterns.js';

/** What multiplies each channel, and what is then added. */
type Factors = (parameters: Value[]) => Tensor[];

/** A step of constants that gives the new filter and bias, and the convolution with those. */
function folded(match: Match, view: View, parameters: string[], factorsOf: Factors): Step[] | undefined {
  const [convolution, last] = [match.steps[0]!, match.steps.at(-1)!];
  const [x, filter, bias = ''] = convolution.inputs as [string, string, string?];
  const inputs = [filter, bias, ...parameters];
  if (isShared(match, view) || inputs.some((name) => name && !view.constants.has(name))) return undefined;

  function kernel(weights: Value, offset: Value | undefined, ...given: Value[]): Tensor[] {
    const [factor, shift] = factorsOf(given) as [Tensor, Tensor];
    const scaled = mul(widened(weights), reshape(factor, along(0, weights.rank)));
    return [scaled, offset ? add(mul(widened(offset), factor), shift) : shift];
  }
  const outputs = ['filter', 'bias'].map((part) => `${last.outputs[0]} (${part})`);
  const types = outputs.map(() => convolution.types[0]!);
  return [
    { ...last, operator: 'FoldedFilter', inputs, outputs, types, hostRole: undefined, packings: [], kernel },
    { ...convolution, inputs: [x, ...outputs], outputs: last.outputs },
  ];
}

const BATCH_NORM: Fusion = {
  roots: ['BatchNormalization'],
  pattern: op('BatchNormalization', op('Conv')),
  replace(match, view) {
    const { inputs, attributes } = match.steps[1]!;
    return folded(match, view, inputs.slice(1), (given) => batchNormFactors(attributes.epsilon as number, given));
  },
};

const FROZEN_BATCH_NORM: Fusion = {
  roots: ['Add'],
  pattern: op('Add', op('Mul', op('Conv', tag('x'), constant('filter')), constant('factor')), constant('shift')),
  replace(match, view) {
    const dimsOf = (key: string) => view.constants.get(match.names[key]!)!.value.dims;
    const byChannel = dimsOf('filter')
      .slice(1)
      .map((_, axis) => (axis === 0 ? dimsOf('filter')[0]! : 1));
    const isByChannel = (key: string) =>
      [byChannel, [1, ...byChannel]].some((dims) => haveSameItems(dims, dimsOf(key)));
    if (!isByChannel('factor') || !isByChannel('shift')) return undefined;
    const parameters = [match.names.factor!, match.names.shift!];
    return folded(match, view, parameters, (given) => given.map((value) => reshape(widened(value), [-1])));
  },
};

export const BATCH_NORMS = [BATCH_NORM, FROZEN_BATCH_NORM];
