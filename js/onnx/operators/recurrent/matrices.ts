// The matrices of a recurrent layer, which are packed once if they are constants.
import * as core from 'webgemm';
import type { Tensor, Weights } from 'webgemm';
import type { Node } from '../../graph/node.js';
import type { Resources } from '../../graph/resources.js';
import { floatsOf, loadWeights } from '../../graph/weights.js';
import { entry, split } from '../../values/layout.js';
import { extentsOf, indicesTo } from '../../values/shapes.js';
import type { Value } from '../../values/value.js';
import type { Product } from './cells.js';

export interface Matrix {
  /** The length of the vectors that it multiplies. */
  depth: number;
  multiply: Product;
}

/** From a node's inputs to each direction's matrices, one for each group of gates. */
export type Matrices = (inputs: (Value | undefined)[]) => Matrix[][];

/** Reads the matrices at `place`. `groups` says how many gates share each. */
export type MatrixReader = (node: Node, place: number, groups: number[]) => Matrices;

/** The given tensor is [directions, gates * hidden, depth], and each group takes some of its rows. */
function layoutOf({ dims }: Value, groups: number[]) {
  const [directions, rows, depth] = extentsOf('a matrix of the layer', dims, 3);
  const hidden = rows / groups.reduce((sum, gates) => sum + gates);
  return { directions: indicesTo(directions), heights: groups.map((gates) => gates * hidden), depth };
}

async function pack(resources: Resources, given: Value, groups: number[]): Promise<Weights[][]> {
  const [{ directions, heights, depth: k }, all] = [layoutOf(given, groups), await floatsOf(given)];
  const packed = directions.map((): Weights[] => []);
  let end = 0;
  for (const matrices of packed) {
    for (const n of heights) {
      const data = all.subarray(end, (end += n * k));
      matrices.push(await loadWeights(resources, { format: 'dense', layout: 'nk', k, n, data }));
    }
  }
  return packed;
}

function views(given: Value, groups: number[]): Tensor[][] {
  const { directions, heights } = layoutOf(given, groups);
  return directions.map((i) => split(entry(given, 0, i), 0, heights).map(({ tensor }) => core.transpose(tensor)));
}

const matrixOf = (b: Tensor | Weights): Matrix => ({
  depth: b.shape[0]!,
  multiply: (x, addends) => core.matmul(x, b, addends),
});

export const floatMatrices: MatrixReader = (node, place, groups) => {
  const packed = node.packs([place], (resources, { value }) => pack(resources, value, groups));
  return (inputs) => (packed.value ?? views(inputs[place]!, groups)).map((own) => own.map(matrixOf));
};
