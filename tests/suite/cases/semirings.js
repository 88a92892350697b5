// matmul's min-sum and max-sum semirings, whose results are exact.
import { cycle, edgeShapes, laidOut } from '../inputs.js';
import { filled, plain, vector } from '../reference/plain.js';
import { onWasm } from '../tester.js';
import { QUANTIZED } from '../weights.js';

const SEMIRINGS = ['min-sum', 'max-sum'];

export default {
  async 'sizes at every edge'(t) {
    for (const semiring of SEMIRINGS) {
      const shapes = edgeShapes([
        [5, 7],
        [1, 9],
        [34, 3],
      ]).filter((_, index) => index % t.byDepth(5, 2, 1) === 0);
      // Neither a stale sum nor a zero of padding would be the extreme of these.
      const [low, high] = semiring === 'min-sum' ? [1, 900] : [-900, -1];
      for (const [m, k, n] of [...shapes, [2, 17_000, 3]]) {
        const [a, b] = [
          [m, k],
          [k, n],
        ].map((shape) => t.random.integers(shape, 'f32', low, high));
        t.agree('matmul', a, b, { semiring });
      }
      await t.settle();
    }
  },

  'views, batches, vectors and f16'(t) {
    for (let index = 0; index < t.byDepth(2, 8); index++) {
      const [semiring, dtype] = [cycle(SEMIRINGS, index), cycle(['f32', 'f32', 'f16'], index)];
      const [a, b] = [
        [2, 3, 9, 70],
        [3, 70, 5],
      ].map((shape) => t.random.integers(shape, dtype, -99, 99));
      t.agree('matmul', laidOut(a, index), laidOut(b, index + 1), { semiring });
      t.agree('matmul', a, t.random.integers([70]), { semiring });
      t.agree('matmul', b, b, { semiring, transposeA: true });
    }
  },

  'infinities stand for missing edges'(t) {
    for (const [semiring, missing] of [
      ['min-sum', Infinity],
      ['max-sum', -Infinity],
    ]) {
      for (const dtype of t.byDepth(['f32'], ['f32', 'f16'])) {
        const graph = plain([37, 37], dtype, () => (t.random.chance(0.1) ? t.random.int(-9, 9) : missing));
        t.agree('matmul', graph, graph, { semiring });
      }
      t.agree('matmul', vector([1, -missing, 3]), vector([4, 5, 6]), { semiring });
      t.gives(filled([2, 3], missing), 'matmul', filled([2, 0], 1), filled([0, 3], 1), { semiring });
    }
  },

  'NaN is passed on': onWasm((t) => {
    for (const semiring of SEMIRINGS) {
      for (const place of [0, 500, 1299]) {
        const a = plain([2, 1300], 'f32', (i) => (i === place ? NaN : t.random.int(-9, 9)));
        t.agree('matmul', a, t.random.integers([1300, 9]), { semiring });
      }
    }
  }),

  'weights and the options of the epilogue are refused'(t) {
    const [x, semiring] = [t.own(t.ctx.full([32, 32], 1)), 'min-sum'];
    const weights = t.upload(QUANTIZED.q4(t.random, 32, 4));
    t.throws('invalid-argument', ['weights', semiring], () => t.g.matmul(x, weights, { semiring }));
    t.throws('invalid-argument', ['semiring', 'plus-max'], () => t.g.matmul(x, x, { semiring: 'plus-max' }));
    for (const [name, value] of Object.entries({ alpha: 2, beta: 1, c: x, bias: x, activation: 'relu' }))
      t.throws('invalid-argument', [name, semiring], () => t.g.matmul(x, x, { semiring, [name]: value }), name);
  },
};
