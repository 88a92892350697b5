// Einsum, as one batched product for each input after the first.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { show } from '../../check.js';
import { type Node, operator } from '../graph/node.js';
import { isFloat } from '../values/elements.js';
import { mismatch } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';
import { multiplyIntegers } from './products.js';

type Letters = readonly string[];

/** A tensor whose axes have letters. Those that an ellipsis stands for have digits, counted from its end. */
interface Term {
  tensor: Tensor;
  letters: Letters;
}

const DIGITS = '76543210';
const SUBSCRIPTS = /^[a-z]*(\.\.\.)?[a-z]*$/i;

const among = (letters: Letters, others: Letters): Letters => letters.filter((letter) => others.includes(letter));
const except = (letters: Letters, others: Letters): Letters => letters.filter((letter) => !others.includes(letter));
const comesOnce = (letter: string, all: Letters): boolean => all.indexOf(letter) === all.lastIndexOf(letter);

const axesOf = ({ letters }: Term, some: Letters): number[] => some.map((letter) => letters.indexOf(letter));
const shapeOf = (term: Term, some: Letters): number[] => axesOf(term, some).map((axis) => term.tensor.shape[axis]!);
const arranged = (term: Term, order: Letters): Tensor => core.transpose(term.tensor, axesOf(term, order));

/** `ellipsis` is the count of axes that one stands for. */
const lettersOf = (subscripts: string, ellipsis: number): Letters => [
  ...subscripts.replace('...', DIGITS.slice(DIGITS.length - ellipsis)),
];

/** Joins the first and the last axis that have this letter. */
function diagonal({ tensor, letters }: Term, letter: string): Term {
  const [first, last] = [letters.indexOf(letter), letters.lastIndexOf(letter)];
  const others = [...letters.keys()].filter((axis) => axis !== first && axis !== last);
  const extent = tensor.shape[first]!;
  const shape = [...others.map((axis) => tensor.shape[axis]!), extent * extent];
  const squares = core.reshape(core.transpose(tensor, [...others, first, last]), shape);
  return {
    tensor: core.slice(squares, { axis: -1, step: extent + 1 }),
    letters: [...others.map((axis) => letters[axis]!), letter],
  };
}

/** Each letter of the term comes once. */
function termOf(x: Value, subscripts: string): Term {
  const letters = lettersOf(subscripts, x.rank - subscripts.replace('...', '').length);
  if (letters.length !== x.rank) throw mismatch(`'${subscripts}' does not fit the shape ${show(x.dims)}`);
  let term: Term = { tensor: x.tensor, letters };
  for (const letter of letters) if (!comesOnce(letter, term.letters)) term = diagonal(term, letter);
  return term;
}

/** Sums over the letters that `kept` lacks. */
function summed(term: Term, kept: Letters): Term {
  const axis = axesOf(term, except(term.letters, kept));
  return axis.length > 0 ? { tensor: core.sum(term.tensor, { axis }), letters: among(term.letters, kept) } : term;
}

function matricesOf(term: Term, batch: Letters, rows: Letters, columns: Letters): Tensor {
  const shape = [...shapeOf(term, batch), countOf(shapeOf(term, rows)), countOf(shapeOf(term, columns))];
  return core.reshape(arranged(term, [...batch, ...rows, ...columns]), shape);
}

/** Repeats a term along the letters where it has one entry, and the other has more. */
function broadcast(term: Term, other: Term, some: Letters): Term {
  const shape = term.letters.map((letter, axis) => {
    const extent = term.tensor.shape[axis]!;
    return extent === 1 && some.includes(letter) ? shapeOf(other, [letter])[0]! : extent;
  });
  return { ...term, tensor: core.broadcastTo(term.tensor, shape) };
}

/** The product of two terms, summed over the letters that `kept` lacks. */
function contract(first: Term, second: Term, kept: Letters, multiply: typeof multiplyIntegers): Term {
  const a = summed(first, [...kept, ...second.letters]);
  const b = summed(second, [...kept, ...first.letters]);
  const shared = among(a.letters, b.letters);
  const [batch, inner] = [among(shared, kept), except(shared, kept)];
  const [rows, columns] = [except(a.letters, shared), except(b.letters, shared)];
  const left = matricesOf(broadcast(a, b, inner), batch, rows, inner);
  const product = multiply(left, matricesOf(broadcast(b, a, inner), batch, inner, columns));
  const shape = [...product.shape.slice(0, -2), ...shapeOf(a, rows), ...shapeOf(b, columns)];
  return { tensor: core.reshape(product, shape), letters: [...batch, ...rows, ...columns] };
}

function equationOf(node: Node): { inputs: string[]; output: string } {
  const equation = node.required('equation', node.string('equation')).replaceAll(' ', '');
  const [left = '', right] = equation.split('->');
  const inputs = left.split(',');
  // By default the result has the letters that come once, in order.
  const letters = left.match(/[a-z]/gi) ?? [];
  const single = letters.filter((letter) => comesOnce(letter, letters));
  const output = right ?? `...${single.toSorted().join('')}`;
  if (inputs.length !== node.inputs.length || ![...inputs, output].every((each) => SUBSCRIPTS.test(each))) {
    throw node.damaged(`has the equation ${show(equation)}, for ${node.inputs.length} inputs`);
  }
  return { inputs, output };
}

export const Einsum = operator([1, Infinity], (node) => {
  const { inputs, output } = equationOf(node);
  const multiply = isFloat(node.typeOf(0)) ? core.matmul : multiplyIntegers;
  return (...values) => {
    const terms = values.map((x, i) => termOf(x, inputs[i]!));
    const lettersFrom = (start: number) => terms.slice(start).flatMap((term) => term.letters);
    const wanted = lettersOf(output, among([...DIGITS], lettersFrom(0)).length);
    const result = terms.reduce((sum, term, i) => contract(sum, term, [...wanted, ...lettersFrom(i + 1)], multiply));
    return arranged(summed(result, wanted), wanted);
  };
});
