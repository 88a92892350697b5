// Runs spelled-out attention as the core's, where its shapes suit that.
import { attention, cast, matmul, reshape, softmax, type Tensor, transpose, where } from 'webgemm';
import { MAX_HEAD_SIZE } from '../../operators/heads.js';
import { total, widened } from '../../values/arithmetic.js';
import { commonShape } from '../../values/shapes.js';
import { haveSameItems, type Value } from '../../values/value.js';
import { SPELLED_ATTENTION } from './attention-pattern.js';
import { fused, type Fusion, type Tagged } from './patterns.js';

/** A score is lost beside so low a number, so putting it in the score's place is the same as adding it. */
const HIDING = -1e30;

const SCALED = ['q', 'k', 'scores'];

/** [batch, heads, length, size], if the heads were repeated in the usual way, or not at all. */
function headsOf(tagged: Tagged, key: string, queryHeads: number): Tensor | undefined {
  const [x, repeats, shape] = [tagged[key]!, tagged[`${key} repeats`], tagged[`${key} shape`]];
  if (!repeats) return x.tensor;
  if (x.rank !== 4) return undefined;
  const expanded = x.dims.toSpliced(2, 0, queryHeads / x.dims[1]!);
  const merged = x.dims.with(1, queryHeads);
  const isUsual =
    haveSameItems(commonShape(x.dims.toSpliced(2, 0, 1), repeats.list), expanded) &&
    shape!.count === 4 &&
    shape!.list.every((extent, axis) => extent === -1 || extent === merged[axis]);
  return isUsual ? x.tensor : undefined;
}

function scaleOf(tagged: Tagged, rank: number): number {
  const numberOf = (value: Value | undefined) => (!value ? 1 : value.rank <= rank ? (value.scalar ?? NaN) : NaN);
  return SCALED.reduce(
    (scale, key) => (scale * numberOf(tagged[`${key} factor`])) / numberOf(tagged[`${key} divisor`]),
    1,
  );
}

/** All that is added to the scores. */
function maskOf({ mask, bias, hidden, shown, fill }: Tagged): Tensor | undefined {
  const terms = [bias, mask].flatMap((term) => (term ? (bias && mask ? widened(term) : term.tensor) : []));
  if (hidden) terms.push(where(hidden.tensor, fill!.item, 0));
  if (shown) terms.push(where(shown.tensor, 0, fill!.item));
  return terms.length > 0 ? total(terms) : undefined;
}

type Operands = Record<'q' | 'k' | 'v', Tensor>;

/** Each as [batch, heads, length, size]. Exporters may merge the first two. */
function operandsOf(tagged: Tagged, { rank, dims, tensor }: Value): Operands | undefined {
  const transposed = tagged['transposed k'];
  if ((rank !== 3 && rank !== 4) || [transposed ?? tagged.k, tagged.v].some((x) => x!.rank !== rank)) return undefined;
  const swapped = rank === 4 ? [0, 1, 3, 2] : [0, 2, 1];
  const k = transposed ? transpose(transposed.tensor, swapped) : headsOf(tagged, 'k', dims.at(-3)!);
  const v = headsOf(tagged, 'v', dims.at(-3)!);
  const batched = (x: Tensor) => (rank === 4 ? x : reshape(x, [1, ...x.shape]));
  return k && v && { q: batched(tensor), k: batched(k), v: batched(v) };
}

/** A product broadcasts in more ways than the kernel does. */
function suitsKernel(tagged: Tagged, { q, k, v }: Operands): boolean {
  const scoresShape = [...tagged.q!.dims.slice(0, -1), k.shape[2]!];
  const terms = [tagged.mask, tagged.bias, tagged.hidden, tagged.shown].flatMap((term) => (term ? [term.dims] : []));
  const sharesHeads = k.shape[1] === q.shape[1] || k.shape[1] === 1 || tagged['k repeats'] !== undefined;
  return (
    k.shape[0] === q.shape[0] &&
    sharesHeads &&
    haveSameItems(k.shape.slice(0, 3), v.shape.slice(0, 3)) &&
    [k, v].every(({ shape }) => shape[3]! <= MAX_HEAD_SIZE && !shape.includes(0)) &&
    haveSameItems(commonShape(scoresShape, ...terms), scoresShape)
  );
}

const isOneRowEach = ({ q, k }: Operands): boolean => q.shape[2] === 1 && q.shape[1] === k.shape[1];

/** On wasm this takes half the time for one row, since it reads the keys in place, and the kernel packs them. */
const inProducts = (q: Tensor, k: Tensor, v: Tensor, options: { scale: number; mask?: Tensor }): Tensor =>
  matmul(softmax(matmul(cast(q, 'f32'), k, { transposeB: true }), options), v);

function attend(tagged: Tagged, softmaxAxis: number): Tensor | undefined {
  const [queries, scale] = [tagged.q!, scaleOf(tagged, tagged.q!.rank)];
  const isAlongKeys = softmaxAxis === -1 || softmaxAxis === queries.rank - 1;
  const isHiding = !tagged.fill || tagged.fill.scalar! <= HIDING;
  const operands = isAlongKeys && isHiding && Number.isFinite(scale) && operandsOf(tagged, queries);
  if (!operands || !suitsKernel(tagged, operands)) return undefined;
  const apply = queries.ctx.backend === 'wasm' && isOneRowEach(operands) ? inProducts : attention;
  const result = apply(operands.q, operands.k, operands.v, { scale, mask: maskOf(tagged) });
  return queries.rank === 4 ? result : reshape(result, result.shape.slice(1));
}

export const ATTENTION: Fusion = {
  roots: ['MatMul'],
  pattern: SPELLED_ATTENTION,
  replace(match, view) {
    const { attributes, outputs } = match.marks.softmax!;
    const readers = match.steps.filter((step) => step.inputs.includes(outputs[0]!));
    // If something else reads the weights, they have to be in memory anyway.
    if (view.uses.get(outputs[0]!)! > readers.length) return undefined;
    return fused('Attention', match, (tagged) => attend(tagged, attributes.axis as number));
  },
};
