// The steps of a decoder layer that compile() fuses give the values that they do apart.
import { describe } from '../compare.js';
import { ggufMakers } from '../fixtures.js';
import { fill } from '../heads.js';
import { cycle, laidOut } from '../inputs.js';
import { reference } from '../reference/index.js';
import { largest, Plain, range } from '../reference/plain.js';
import { eachVariant, mapLeaves } from '../tester.js';
import { denseWeights, joinedWeights, QUANTIZED } from '../weights.js';

const ROWS = [1, 2, 5, 40];
const COMPUTES = ['int8', 'f32'];

const columns = (g, x, start, count) => g.slice(x, { axis: -1, start, end: start + count });

/** A gate on the halves of `x`. */
function gated(g, x, activate = (gate) => g.silu(gate)) {
  const half = x.shape.at(-1) / 2;
  return g.mul(activate(columns(g, x, 0, half)), columns(g, x, half, half));
}

/** Each takes the package or the reference, `x` of twice the weights' k, and the other operands. */
const PRODUCTS = {
  norm: (g, x, { w, scale, bias, compute }) =>
    g.matmul(g.rmsNorm(columns(g, x, 0, scale.shape[0]), { scale, epsilon: 1e-6 }), w, { bias, compute }),
  gate: (g, x, { w, c, compute }) => g.matmul(gated(g, x), w, { c, compute }),
};

/** Other spellings of those, and steps that look like them but may not fuse. */
const RELATIVES = {
  'a norm with no scale, and an epsilon that counts': (g, x, { w, compute }) =>
    g.matmul(g.rmsNorm(gated(g, x), { epsilon: 0.5 }), w, { compute, alpha: 0.5, activation: 'relu' }),
  'a norm that is also a result': (g, x, { w, scale, compute }) => {
    const normed = g.rmsNorm(columns(g, x, 1, scale.shape[0]), { scale });
    return [g.matmul(normed, w, { compute }), normed];
  },
  'a norm that two products read': (g, x, { w, scale, bias, compute }) => {
    const normed = g.rmsNorm(columns(g, x, 0, scale.shape[0]), { scale });
    return [g.matmul(normed, w, { compute }), g.matmul(normed, w, { bias, compute })];
  },
  'a norm down the columns': (g, x, { w, scale, compute }) =>
    g.matmul(g.rmsNorm(columns(g, x, 0, scale.shape[0]), { axis: 0, scale }), w, { compute }),
  'a norm of each half of a row': (g, x, { w, scale: { shape }, compute }) => {
    const halves = g.reshape(columns(g, x, 0, shape[0]), [-1, shape[0] / 2]);
    return g.matmul(g.reshape(g.rmsNorm(halves), [-1, shape[0]]), w, { compute });
  },
  'a part of a norm': (g, x, { w, scale, compute }) =>
    g.matmul(columns(g, g.rmsNorm(x), 0, scale.shape[0]), w, { compute }),
  'the last row of a norm': (g, x, { w, scale, compute }) =>
    g.matmul(g.slice(g.rmsNorm(columns(g, x, 0, scale.shape[0]), { scale }), { start: -1 }), w, { compute }),
  'a norm with a scale for each element': (g, x, { w, scale: { shape }, compute }) =>
    g.matmul(g.rmsNorm(columns(g, x, 0, shape[0]), { scale: columns(g, x, shape[0], shape[0]) }), w, { compute }),
  'a layerNorm': (g, x, { w, scale, compute }) =>
    g.matmul(g.layerNorm(g.add(columns(g, x, 0, scale.shape[0]), 1), { scale }), w, { compute }),
  'a gate by gelu': (g, x, { w, compute }) => {
    const gelu = (gate) => g.gelu(gate, { approximate: 'tanh' });
    return g.matmul(gated(g, x, gelu), w, { compute });
  },
  'a gate with a residual after it': (g, x, { w, c }) => g.add(c, g.matmul(gated(g, x), w)),
  'a gate on itself': (g, x, { w, scale, compute }) => {
    const half = columns(g, x, 3, scale.shape[0]);
    return g.matmul(g.mul(g.sigmoid(half), half), w, { compute });
  },
  'a gate on a number': (g, x, { w, scale, compute }) =>
    g.matmul(g.mul(g.relu(columns(g, x, 0, scale.shape[0])), -2), w, { compute }),
  'a gate on alternate values': (g, x, { w, compute }) => {
    const [even, odd] = [0, 1].map((start) => columns(g, g.reshape(x, [x.shape[0], -1, 2]), start, 1));
    return g.matmul(g.reshape(g.mul(g.silu(even), odd), [x.shape[0], -1]), w, { compute });
  },
  'a norm with an f16 scale': (g, x, { w, scale, compute }) =>
    g.matmul(g.rmsNorm(columns(g, x, 1, scale.shape[0]), { scale: g.cast(scale, 'f16') }), w, { compute }),
  'a norm with a residual of its own': (g, x, { w, scale, compute }) =>
    g.matmul(g.add(g.rmsNorm(columns(g, x, 0, scale.shape[0])), scale), w, { compute }),
  'a gate on the right, by a row that broadcasts': (g, x, { w, scale, compute }) =>
    g.matmul(g.mul(scale, g.silu(columns(g, x, 0, scale.shape[0]))), w, { compute }),
  'a gate that is also a result': (g, x, { w, compute }) => {
    const hidden = gated(g, x);
    return [g.matmul(hidden, w, { compute }), hidden];
  },
  'an activation that is also a result': (g, x, { w, compute }) => {
    let gate;
    return [
      g.matmul(
        gated(g, x, (half) => (gate = g.silu(half))),
        w,
        { compute },
      ),
      gate,
    ];
  },
};

/** The reference bounds the error of a body's last step. This leaves room for those before it. */
function widened(result, share) {
  if (Array.isArray(result)) return result.map((one) => widened(one, share));
  const room = share * largest(result.data);
  return new Plain(
    result.shape,
    result.dtype,
    result.data,
    result.data.map((_, i) => room + (result.slack?.[i] ?? 0)),
  );
}

/** Queues `body`, compiled with `x` as its input and all of `operands` taken from outside. */
function checkFused(t, name, body, x, operands, share = 2e-5) {
  const taken = mapLeaves(operands, (leaf) =>
    leaf instanceof Plain ? t.own(t.ctx.scope(() => t.upload(leaf))) : t.upload(leaf),
  );
  const compiled = t.own(t.ctx.compile((input) => body(t.g, input, taken)));
  const label = `${name} of ${describe(x)} with ${describe(operands)}`;
  t.expect(() => compiled(t.upload(x)), widened(body(reference, x, operands), share), label);
}

function checkProducts(t, bodies, w, rows, compute, layout = 0) {
  const [k, n] = w.matrix.shape;
  const operands = { w, compute, scale: t.random.reals([k]), bias: t.random.reals([n]), c: t.random.reals([rows, n]) };
  for (const [name, body] of Object.entries(bodies))
    checkFused(t, name, body, laidOut(t.random.reals([rows, 2 * k], 'f32', -5, 5), layout), operands);
}

async function settled(t) {
  await t.settle();
  t.release();
}

/** Attention on the parts of `x`, [batch, tokens, (heads + 2 kvHeads) d], with a norm on each head that has a scale. */
function normedAttention(g, x, { cache, sizes: [heads, kvHeads, d], qScale, kScale, rope, alsoKeys }) {
  const part = (first, count) =>
    g.transpose(g.reshape(columns(g, x, first * d, count * d), [x.shape[0], -1, count, d]), [0, 2, 1, 3]);
  const normed = (y, scale, epsilon) => (scale ? g.rmsNorm(y, { scale, epsilon }) : y);
  const [q, k] = [normed(part(0, heads), qScale, 1e-6), normed(part(heads, kvHeads), kScale, 0.25)];
  const result = g.attention(q, k, part(heads + kvHeads, kvHeads), { cache, rope, causal: true });
  return alsoKeys ? [result, k] : result;
}

export default {
  'a norm or a gate before a product, in each GGUF type': eachVariant('quantized', async (t) => {
    const { Q4_0, ...others } = await ggufMakers(t);
    for (const [turn, make] of [Q4_0, ...t.share(Object.values(others), 1, 4, 15)].entries()) {
      const w = make(make.block === 256 ? 512 : 576, 37);
      for (const rows of t.byDepth([1], [1, cycle(ROWS.slice(1), turn)], ROWS))
        for (const compute of t.byDepth([cycle(COMPUTES, turn)], COMPUTES))
          checkProducts(t, PRODUCTS, w, rows, compute);
      await settled(t);
    }
  }),

  'a norm or a gate before a product, at each length': eachVariant('quantized', async (t) => {
    const makers = await ggufMakers(t);
    const lengths = [32, 16384, 1056, 4096, 96, 256, 1536, 2048, 4128, 8192, 14336];
    for (const [turn, k] of lengths.slice(0, t.byDepth(2, 4, Infinity)).entries()) {
      const w = makers[k % 256 ? 'Q4_0' : cycle(['Q8_0', 'Q4_0', 'Q6_K', 'Q4_K'], turn)](k, cycle([70, 9], turn));
      for (const rows of t.byDepth([1], [1, 5], ROWS))
        for (const compute of t.byDepth(['int8'], COMPUTES)) checkProducts(t, PRODUCTS, w, rows, compute);
      await settled(t);
    }
  }),

  async 'before joined, dense and other weights, and on views'(t) {
    const makers = await ggufMakers(t);
    const kinds = [
      joinedWeights([makers.Q4_K(256, 21), makers.Q4_K(256, 8), makers.Q6_K(256, 5)]),
      denseWeights(t.random.reals([70, 13]), 'nk'),
      ...Object.values(QUANTIZED).map((build) => build(t.random, 70, 13)),
      makers.Q4_0(64, 2100),
    ];
    for (const [turn, w] of kinds.slice(0, t.byDepth(1, 3, Infinity)).entries()) {
      for (const rows of t.byDepth([1], [1, 5], ROWS)) checkProducts(t, PRODUCTS, w, rows, cycle(COMPUTES, turn), turn);
      await settled(t);
    }
  },

  async 'other spellings, and values that are also used elsewhere'(t) {
    const w = (await ggufMakers(t)).Q4_0(96, 21);
    const bodies = Object.fromEntries(t.share(Object.entries(RELATIVES), 3, Infinity));
    for (const rows of t.byDepth([1], [1, 2], ROWS))
      for (const compute of t.byDepth(['f32'], ['f32'], COMPUTES)) checkProducts(t, bodies, w, rows, compute);
  },

  async 'rows of zeros, of huge values and of f16'(t) {
    const w = (await ggufMakers(t)).Q4_0(96, 21);
    for (const compute of t.byDepth(['int8'], COMPUTES)) {
      const operands = { w, compute, scale: t.random.reals([96]) };
      for (const [name, body] of Object.entries(PRODUCTS)) {
        for (const size of [0, 1e-4, 1e6])
          checkFused(t, name, body, t.random.reals([1, 192], 'f32', -size, size), operands);
        checkFused(t, name, body, t.random.reals([1, 192], 'f16'), operands, 4e-3);
      }
    }
  },

  'norms of q and k before attention': eachVariant('attention', async (t) => {
    const kinds = [
      { sizes: [4, 2, 128], rope: { base: 1e6 } },
      { sizes: [4, 1, 256], rope: { size: 64, interleaved: true } },
      { sizes: [2, 2, 7], batch: 2 },
      { sizes: [6, 2, 16], rope: {}, qScale: undefined },
      { sizes: [6, 2, 16], rope: {}, kScale: undefined },
      { sizes: [2, 1, 16], rope: {}, qScale: t.random.reals([2, 1, 16]), kScale: t.random.reals([], 'f16') },
      { sizes: [2, 1, 16], rope: {}, alsoKeys: true },
      { sizes: [2, 1, 16], rope: {}, cache: undefined },
    ];
    for (const kind of kinds.slice(0, t.byDepth(1, 3, Infinity))) {
      const {
        sizes: [heads, kvHeads, d],
        batch = 1,
      } = kind;
      // Only rope's slack has room for a norm's last bit to tip a rounding to f16.
      const dtype = kind.rope ? 'f16' : 'f32';
      const cache = t.newCache({ batch, heads: kvHeads, headSize: d, capacity: 700, dtype });
      const operands = { cache, qScale: t.random.reals([d]), kScale: t.random.reals([d]), ...kind };
      const step = (rows) =>
        checkFused(t, 'attention', normedAttention, t.random.reals([batch, rows, (heads + 2 * kvHeads) * d]), operands);
      t.byDepth([5, 1], ROWS).forEach(step);
      const { keys, values } = cache.read();
      t.expect(() => cache.twin.read(), { keys: widened(keys, 2e-5), values }, describe(kind));
      fill(t, cache, 600);
      step(1);
      await settled(t);
    }
  }),

  'a residual after a norm'(t) {
    const bodies = {
      'added on the left': (g, x, { scale, y }) => g.add(y, g.rmsNorm(x, { scale })),
      'added to its own input': (g, x, { scale }) => g.add(g.rmsNorm(x, { scale }), x),
      'that broadcasts': (g, x, { scale }) => g.add(g.rmsNorm(x), scale),
      subtracted: (g, x, { scale, y }) => g.sub(y, g.rmsNorm(x, { scale })),
      'that is wider than the norm': (g, x, { y }) => g.add(g.rmsNorm(g.slice(x, { end: 1 })), y),
      'beside the norm itself': (g, x, { scale, y }) => {
        const normed = g.rmsNorm(x, { scale });
        return [g.add(y, normed), normed];
      },
    };
    for (const [name, body] of Object.entries(bodies).slice(0, t.byDepth(2, 6))) {
      for (const turn of range(t.byDepth(1, 2, 4))) {
        const shape = [ROWS[turn], cycle([1152, 7, 16384, 64], turn)];
        checkFused(t, name, body, t.random.reals(shape), {
          scale: t.random.reals([shape[1]]),
          y: t.random.reals(shape),
        });
      }
    }
  },
};
