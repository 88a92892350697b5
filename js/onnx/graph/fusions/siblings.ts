// Joins the products that share their input, as a layer's queries, keys and values do. One wide product is the faster.
import { concat, matmul, slice, type Tensor, type Weights, type WeightsSource } from 'webgemm';
import { evaluateAll } from '../../run/evaluate.js';
import type { Value } from '../../values/value.js';
import type { Constant } from '../constant.js';
import type { Resources } from '../resources.js';
import type { Graph, Step } from '../step.js';
import { loadWeights, matrixSource } from '../weights.js';
import type { View } from './patterns.js';

/** Two are mostly a gate and what it scales, which fuse better apart. */
const LEAST_SIBLINGS = 3;
const MOST_SIBLINGS = 64;

/** A product by a constant, and the step that adds a constant to it, if it has one. */
interface Linear {
  product: Step;
  addition: Step | undefined;
  bias: string | undefined;
}

function linearsByInput({ steps }: Graph, { constants, uses }: View): Linear[][] {
  const additions = new Map(
    steps.flatMap((step) => (step.operator === 'Add' ? step.inputs.map((name) => [name, step] as const) : [])),
  );
  const groups = new Map<string, Linear[]>();
  for (const product of steps) {
    const [[input, matrix], [output]] = [product.inputs as [string, string], product.outputs as [string]];
    // Weights that others use too would be held twice.
    if (product.operator !== 'MatMul' || !constants.has(matrix) || uses.get(matrix) !== 1) continue;
    const addition = uses.get(output) === 1 ? additions.get(output) : undefined;
    const bias = addition?.inputs.find((name) => constants.has(name));
    if (!groups.has(input)) groups.set(input, []);
    groups.get(input)!.push({ product, addition: bias ? addition : undefined, bias });
  }
  return [...groups.values()].filter(({ length }) => length >= LEAST_SIBLINGS && length <= MOST_SIBLINGS);
}

interface Joined {
  weights: Weights;
  bias: Tensor | undefined;
  widths: number[];
}

/** It gives nothing unless all are matrices of one depth, each with a plain bias or none. */
async function join(
  resources: Resources,
  matrices: Constant[],
  biases: (Value | undefined)[],
): Promise<Joined | undefined> {
  const sources: WeightsSource[] = [];
  for (const [i, matrix] of matrices.entries()) {
    const source = await matrixSource(matrix, 'kn');
    if (!source || source.k !== (sources[0] ?? source).k || `${biases[i]?.dims ?? source.n}` !== `${source.n}`)
      return undefined;
    sources.push(source);
  }
  const widths = sources.map(({ n }) => n);
  const dtype = biases.find(Boolean)?.type === 'float16' ? 'f16' : 'f32';
  const parts = () => widths.map((width, i) => biases[i]?.tensor ?? resources.ctx.full([width], 0, dtype));
  const [bias] = biases.some(Boolean) ? resources.tensors(() => [concat(parts())]) : [];
  return { weights: await loadWeights(resources, sources), bias, widths };
}

function joinedStep(linears: Linear[]): Step {
  const { product: first } = linears[0]!;
  const matrices = linears.map(({ product }) => product.inputs[1]!);
  const inputs = [first.inputs[0]!, ...matrices, ...linears.map(({ bias = '' }) => bias)];
  const outputs = linears.map(({ product, addition = product }) => addition.outputs[0]!);
  const originals = linears.flatMap(({ product, addition }) => (addition ? [product, addition] : product));
  let joined: Joined | undefined;

  async function packing([, ...constants]: (Constant | undefined)[], _: Step, resources: Resources) {
    const biases = constants.slice(linears.length).map((bias) => bias?.value);
    const [first, ...others] = constants;
    // The branches of a merged decoder join the same matrices.
    const way = others.map((other) => (other ? resources.numberOf(other) : '')).join();
    joined = await resources.once(first!, way, () =>
      join(resources, constants.slice(0, linears.length) as Constant[], biases),
    );
    return joined ? constants.map((_, i) => i + 1) : [];
  }

  function kernel(...given: Value[]) {
    if (!joined) {
      const values = evaluateAll(originals, inputs, given);
      return outputs.map((name) => values.get(name)!);
    }
    const all = matmul(given[0]!.tensor, joined.weights, { bias: joined.bias });
    let end = 0;
    return joined.widths.map((width) => slice(all, { axis: -1, start: end, end: (end += width) }));
  }

  return {
    ...first,
    operator: 'MatMuls',
    inputs,
    outputs,
    types: outputs.map(() => first.types[0]!),
    packings: [packing],
    kernel,
  };
}

export function joinSiblings(graph: Graph, view: View): void {
  const replacements = new Map<Step | undefined, Step[]>();
  for (const linears of linearsByInput(graph, view)) {
    for (const { product, addition } of linears) replacements.set(product, []).set(addition, []);
    replacements.set(linears[0]!.product, [joinedStep(linears)]);
  }
  graph.steps = graph.steps.flatMap((step) => replacements.get(step) ?? step);
}
