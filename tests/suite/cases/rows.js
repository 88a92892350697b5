// The operations that work along rows: softmax, layerNorm, rmsNorm and topK.
import { cycle, laidOut, LAYOUT_NAMES, LONG_EDGES } from '../inputs.js';
import { DTYPES, filled, plain } from '../reference/plain.js';
import { eachVariant } from '../tester.js';

const OPS = ['softmax', 'layerNorm', 'rmsNorm'];

/** All the options of `op`, with operands of `shape`. */
function optionsFor(t, op, shape, dtype = 'f32') {
  const some = () => t.random.reals(shape, dtype);
  if (op === 'softmax') return { scale: 0.35, mask: some() };
  return { scale: some(), epsilon: 1e-3, ...(op === 'layerNorm' && { bias: some() }) };
}

export default {
  'lengths at every edge': eachVariant('reduce', (t) => {
    OPS.forEach((op, turn) => {
      LONG_EDGES.forEach((length, index) => {
        if ((index + turn) % t.byDepth(3, 2, 1) !== 0) return;
        t.agree(
          op,
          t.random.reals([cycle([1, 2, 3], index), length]),
          index % 2 ? optionsFor(t, op, [length]) : undefined,
        );
        if (index % 4 === 0) t.agree(op, t.random.reals([length, 3]), { axis: 0 });
      });
    });
  }),

  'many rows, and long ones': eachVariant('reduce', (t) => {
    for (const op of OPS) {
      for (const shape of [
        [257, 5],
        [65, 64],
        [0, 4],
        [1, t.byDepth(9001, 9001, 50257)],
      ])
        t.agree(op, t.random.reals(shape));
      t.agree(op, t.random.reals([5, 259]), { axis: 0 });
    }
  }),

  'axes, views and broadcast operands': eachVariant('reduce', (t) => {
    const shape = [2, 3, 5, 12];
    for (const op of t.share(OPS, 1, 3)) {
      LAYOUT_NAMES.forEach((_, index) => {
        const axes = op === 'softmax' ? [-1, 0, 2, 1] : [-1, 1, [2, 3], [3, 0], [1, 2], [0, 1, 2, 3], [], [-2]];
        const options = optionsFor(t, op, cycle([[12], [2, 1, 1, 12], [5, 1], shape, []], index));
        for (const key of ['mask', 'bias']) if (options[key]) options[key] = laidOut(options[key], index + 2);
        t.agree(op, laidOut(t.random.reals(shape), index), { ...options, axis: cycle(axes, index) });
      });
    }
  }),

  f16: eachVariant('reduce', (t) => {
    for (const op of t.share(OPS, 1, 1, 3)) {
      for (const length of [1, 7, 64, 1001]) {
        t.agree(op, t.random.reals([3, length], 'f16'), optionsFor(t, op, [length], 'f16'));
        // The squares of these overflow f16.
        t.agree(op, t.random.reals([length, 3], 'f16', 300, 340), { axis: 0 });
      }
    }
  }),

  'softmax with masks and large logits': eachVariant('reduce', (t) => {
    for (const length of [1, 6, 70, 2500]) {
      const x = t.random.reals([4, length]);
      const hidden = [() => true, (i) => i > 0, (i) => i < length - 1, (i) => i % 3 === 1];
      const mask = plain([4, length], 'f32', (i) => (hidden[Math.floor(i / length)](i % length) ? -Infinity : 0));
      t.agree('softmax', x, { mask, scale: 2 });
      t.agree('softmax', x, { mask, axis: 0 });
      t.agree('softmax', mask);
      t.agree('softmax', x, { scale: -3 });
      for (const centre of [-5000, 5000])
        t.agree('softmax', t.random.integers([2, length], 'f32', centre - 9, centre + 9));
    }
  }),

  'norms of rows far from zero, and of constant rows': eachVariant('reduce', (t) => {
    for (const length of [8, 384, 5000]) {
      t.agree('layerNorm', t.random.reals([2, length], 'f32', 9998, 10002));
      t.agree('layerNorm', t.random.reals([length, 2], 'f32', 9998, 10002), { axis: 0 });
      for (const op of ['layerNorm', 'rmsNorm']) t.agree(op, filled([2, length], 0));
      t.agree('rmsNorm', t.random.reals([2, length], 'f32', -1e-3, 1e-3));
    }
  }),

  'the same bits each time'(t) {
    return Promise.all(OPS.map((op) => t.repeats(op, t.random.reals([5, 9001]))));
  },

  'topK at every edge'(t) {
    LONG_EDGES.forEach((length, index) => {
      const k = Math.min(length, cycle([1, 5, 0, 40, 2, t.byDepth(70, 70, length)], index));
      t.agree('topK', t.random.reals([cycle([1, 3], index), length]), k, { largest: index % 5 !== 0 });
    });
    for (const k of [1, 50, t.byDepth(65, 65, 1100)]) t.agree('topK', t.random.reals([1, 50257]), k);
    t.agree('topK', t.random.reals([300, 9]), 9);
    t.agree('topK', filled([0, 9], 0), 2);
  },

  'topK with ties, NaN and infinities'(t) {
    for (const length of [9, 300, 9000]) {
      for (const largest of [true, false]) {
        t.agree('topK', t.random.integers([2, length]), 9, { largest });
        t.agree('topK', t.random.among([2, length], 'f32', [0, -0]), 5, { largest });
        t.agree('topK', t.random.among([2, length], 'f32', [Infinity, -Infinity]), 9, { largest });
        const rare = () => (t.random.chance(6 / length) ? t.random.pick([NaN, Infinity, -Infinity]) : t.random.real());
        t.agree('topK', plain([3, length], 'f32', rare), 9, { largest });
      }
    }
  },

  'topK of each dtype, axis and view'(t) {
    LAYOUT_NAMES.forEach((_, index) => {
      for (const dtype of t.byDepth([cycle(['f32', 'u8'], index)], [cycle(DTYPES, index)], DTYPES)) {
        t.agree('topK', laidOut(t.random.values([5, 7, 9], dtype), index), 3, {
          axis: (index % 3) - 1,
          largest: index < 5,
        });
      }
    });
  },
};
