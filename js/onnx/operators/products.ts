// Matrix products of floats, and Einsum.
import * as core from 'webgemm';
import type { Tensor, Weights } from 'webgemm';
import { show } from '../../check.js';
import { type Node, operator } from '../graph/node.js';
import { packMatrix } from '../graph/weights.js';
import { isFloat } from '../values/elements.js';
import { mismatch } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';

/** The right-hand side of a product, which is packed once if it is a constant matrix. */
export function rightHandSide(node: Node, place: number, isTransposed = false) {
  const packed = node.packs([place], (resources, b) => packMatrix(resources, b, isTransposed ? 'nk' : 'kn'));
  return (b: Value): [Tensor | Weights, { transposeB?: boolean }] =>
    packed.value ? [packed.value, {}] : [b.tensor, { transposeB: isTransposed }];
}

function requireFloats(node: Node): void {
  if (!isFloat(node.typeOf(0))) node.refuse(`inputs of type ${node.typeOf(0)}`);
}

const MatMul = operator(2, (node) => {
  requireFloats(node);
  const right = rightHandSide(node, 1);
  return (a, b) => core.matmul(a.tensor, right(b)[0]);
});

export function gemmOf(node: Node): (a: Value, b: Value, c?: Value) => Tensor {
  requireFloats(node);
  const options = { transposeA: node.flag('transA'), alpha: node.float('alpha', 1) };
  const [right, beta] = [rightHandSide(node, 1, node.flag('transB')), node.float('beta', 1)];
  return (a, b, c) => {
    const [matrix, layout] = right(b);
    return core.matmul(a.tensor, matrix, { ...options, ...layout, ...(c && { c: c.tensor, beta }) });
  };
}

/** A tensor whose axes have letters. Those that an ellipsis stands for are digits, counted from its end. */
interface Term {
  tensor: Tensor;
  letters: string[];
}

const DIGITS = [...'76543210'];

function lettersOf(subscripts: string, ellipsis: number): string[] {
  return [...subscripts.replace('...', DIGITS.slice(DIGITS.length - ellipsis).join(''))];
}

/** Takes the diagonal wherever a letter comes twice. */
function termOf(x: Value, subscripts: string): Term {
  const letters = lettersOf(subscripts, x.rank - subscripts.replace('...', '').length);
  if (letters.length !== x.rank) throw mismatch(`'${subscripts}' does not fit the shape ${show(x.dims)}`);
  let term = { tensor: x.tensor, letters };
  for (const letter of new Set(letters)) {
    while (term.letters.indexOf(letter) !== term.letters.lastIndexOf(letter)) term = diagonal(term, letter);
  }
  return term;
}

function diagonal({ tensor, letters }: Term, letter: string): Term {
  const pair = [letters.indexOf(letter), letters.lastIndexOf(letter)];
  const others = letters.map((_, axis) => axis).filter((axis) => !pair.includes(axis));
  const extent = tensor.shape[pair[0]!]!;
  const shape = [...others.map((axis) => tensor.shape[axis]!), extent * extent];
  const square = core.reshape(core.transpose(tensor, [...others, ...pair]), shape);
  return {
    tensor: core.slice(square, { axis: -1, step: extent + 1 }),
    letters: [...others.map((axis) => letters[axis]!), letter],
  };
}

/** Sums over the letters that `kept` lacks. */
function summed({ tensor, letters }: Term, kept: readonly string[]): Term {
  const axis = letters.flatMap((letter, i) => (kept.includes(letter) ? [] : i));
  return {
    tensor: axis.length > 0 ? core.sum(tensor, { axis }) : tensor,
    letters: letters.filter((letter) => kept.includes(letter)),
  };
}

const arranged = ({ tensor, letters }: Term, order: readonly string[]): Tensor =>
  core.transpose(
    tensor,
    order.map((letter) => letters.indexOf(letter)),
  );

const extentsOf = ({ tensor, letters }: Term, some: readonly string[]): number[] =>
  some.map((letter) => tensor.shape[letters.indexOf(letter)]!);

/** One batched product, which sums over the shared letters that `kept` lacks. */
function contract(first: Term, second: Term, kept: readonly string[]): Term {
  const [a, b] = [summed(first, [...kept, ...second.letters]), summed(second, [...kept, ...first.letters])];
  const shared = a.letters.filter((letter) => b.letters.includes(letter));
  const [batch, inner] = [true, false].map((stays) => shared.filter((letter) => kept.includes(letter) === stays)) as [
    string[],
    string[],
  ];
  const [rows, columns] = [a, b].map(({ letters }) => letters.filter((letter) => !shared.includes(letter))) as [
    string[],
    string[],
  ];
  const matrix = (term: Term, down: string[], across: string[]) => {
    const shape = [...extentsOf(term, batch), countOf(extentsOf(term, down)), countOf(extentsOf(term, across))];
    return core.reshape(arranged(term, [...batch, ...down, ...across]), shape);
  };
  const product = core.matmul(matrix(a, rows, inner), matrix(b, inner, columns));
  const shape = [...product.shape.slice(0, -2), ...extentsOf(a, rows), ...extentsOf(b, columns)];
  return { tensor: core.reshape(product, shape), letters: [...batch, ...rows, ...columns] };
}

const SUBSCRIPTS = /^[a-z]*(\.\.\.)?[a-z]*$/i;

const Einsum = operator([1, Infinity], (node) => {
  const equation = node.required('equation', node.string('equation')).replaceAll(' ', '');
  const [left = '', right] = equation.split('->');
  const inputs = left.split(',');
  if (inputs.length !== node.inputs.length || ![...inputs, right ?? ''].every((each) => SUBSCRIPTS.test(each))) {
    throw node.damaged(`has the equation ${show(equation)}, for ${node.inputs.length} inputs`);
  }
  if (inputs.length > 1) requireFloats(node);
  // By default the result has the letters that come once, in order.
  const once = [...left].filter((letter) => /\w/.test(letter) && left.indexOf(letter) === left.lastIndexOf(letter));
  const output = right ?? `...${once.toSorted().join('')}`;
  return (...values) => {
    const terms = values.map((x, i) => termOf(x, inputs[i]!));
    const wanted = lettersOf(
      output,
      DIGITS.filter((digit) => terms.some((term) => term.letters.includes(digit))).length,
    );
    const neededAfter = (i: number) => [...wanted, ...terms.slice(i + 1).flatMap((term) => term.letters)];
    const result = terms.reduce((total, term, i) => contract(total, term, neededAfter(i)));
    return arranged(summed(result, wanted), wanted);
  };
});

export const PRODUCTS = { MatMul, Gemm: operator([2, 3], gemmOf), Einsum };
