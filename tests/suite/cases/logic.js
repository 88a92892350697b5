// Comparisons, logic and `where`, alone and fused into chains.
import { cycle, laidOut, LAYOUT_NAMES, LONG_EDGES } from '../inputs.js';
import { reference } from '../reference/index.js';
import { COMPARISONS, CONNECTIVES } from '../reference/logic.js';
import { DTYPES, filled, INTEGERS, isFloat, plain, range, RANGES, vector } from '../reference/plain.js';

const PREDICATES = Object.keys({ ...COMPARISONS, ...CONNECTIVES });
const SPECIAL = [NaN, Infinity, -Infinity, 0, -0, 1, -1, 0.5, 65504];

/** Values that often tie, with each dtype's extremes and their neighbours, which f32 cannot tell apart. */
function telling(dtype) {
  if (isFloat(dtype)) return SPECIAL;
  const [low, high] = RANGES[dtype];
  return [low, low + 1, 0, 1, 2, 64, high - 1, high];
}

/** A column and a row of the telling values, which broadcast to every pair of them. */
const allPairs = (dtype, other = dtype) => [
  plain([telling(dtype).length, 1], dtype, telling(dtype)),
  vector(telling(other), other),
];

const flags = (t, shape, dtype = 'u8') => t.random.among(shape, dtype, [0, 0, 1, ...RANGES[dtype]]);

/** Each takes the package or the reference, and three f32 tensors. */
const CHAINS = {
  'a mask by a threshold': (g, x, y) => g.where(g.less(x, y), -Infinity, x),
  'a penalty': (g, x, y, z) => g.where(g.greater(z, 0), g.where(g.greater(x, 0), g.div(x, 2), g.mul(x, 2)), y),
  'a range': (g, x, y, z) => g.logicalAnd(g.greaterEqual(x, y), g.logicalNot(g.equal(g.add(x, 1), z))),
  'truths as numbers': (g, x, y, z) => g.mul(g.cast(g.logicalOr(g.notEqual(x, y), g.lessEqual(z, 0)), 'f32'), z),
  'truths that wrap': (g, x, y, z) => g.greater(g.sub(g.less(x, y), g.less(y, z)), 1),
  'a condition used twice': (g, x, y, z) => {
    const condition = g.logicalXor(x, y);
    return g.add(g.where(condition, y, z), g.where(condition, 1, 2));
  },
  integers: (g, x, y) => g.where(g.cast(x, 'i32'), g.add(g.cast(y, 'i32'), 2 ** 30 + 1), -7),
};

export default {
  'each predicate, on every pair of telling values'(t) {
    PREDICATES.forEach((op, index) => {
      for (const dtype of t.byDepth(['f32'], ['f32', cycle(DTYPES.slice(1), index)], DTYPES))
        t.agree(op, ...allPairs(dtype));
    });
    for (const dtype of t.share(DTYPES, 2, 7)) t.agree('logicalNot', vector(telling(dtype), dtype));
    t.agree('less', ...allPairs('f16', 'f32'));
  },

  'with a number on either side'(t) {
    for (const op of t.share(PREDICATES, 2, 4, 9)) {
      for (const dtype of t.byDepth(['f32'], ['f32', 'u32'], DTYPES)) {
        const x = vector(telling(dtype), dtype);
        for (const number of telling(dtype)) {
          t.agree(op, x, number);
          t.agree(op, number, x);
        }
      }
    }
    // Beside f16, a number counts as f32.
    t.agree('equal', vector([0.1, 0.5], 'f16'), 0.1);
    t.agree('equal', vector([0.1, 0.5]), 0.1);
  },

  'lengths at every edge'(t) {
    for (const length of [...LONG_EDGES, 200003]) {
      t.agree('lessEqual', t.random.integers([length]), t.random.integers([length]));
      t.agree('where', flags(t, [length]), t.random.reals([length]), t.random.reals([length]));
    }
  },

  'where, in each dtype'(t) {
    t.share(DTYPES, 2, 4, 7).forEach((dtype, index) => {
      const some = () => t.random.among([3, 23], dtype, telling(dtype));
      for (const kind of t.byDepth([cycle(INTEGERS, index)], [cycle(INTEGERS, index)], INTEGERS)) {
        const condition = flags(t, [3, 23], kind);
        t.agree('where', condition, some(), some());
        t.agree('where', condition, some(), telling(dtype)[0]);
        t.agree('where', condition, telling(dtype).at(-1), some());
      }
    });
    t.agree('where', flags(t, [9]), t.random.reals([9], 'f16'), t.random.reals([9]));
    t.agree('where', flags(t, [9]), 0, -Infinity);
    t.agree('where', vector([0, 256, 65536, -(2 ** 31)], 'i32'), 1.5, 2);
  },

  'broadcasting and views'(t) {
    const shapes = [[2, 5, 12], [12], [5, 1], [], [2, 1, 1]];
    for (const turn of t.share(range(LAYOUT_NAMES.length), 2, 4, 8)) {
      const [a, b] = [1, 2].map((step) => laidOut(t.random.integers(cycle(shapes, turn + step)), turn + step));
      t.agree('where', laidOut(flags(t, cycle(shapes, turn)), turn), a, b);
      t.agree('greater', a, b);
      t.agree('logicalNot', a);
    }
    t.agree('where', filled([0, 1], 1, 'u8'), vector([1, 2]), 0);
  },

  'fused into chains'(t) {
    for (const [name, chain] of t.share(Object.entries(CHAINS), 3, 7)) {
      const compiled = t.own(t.ctx.compile((...inputs) => chain(t.g, ...inputs)));
      for (const shape of t.byDepth([[3, 37]], [[3, 37], [1060]], [[1], [3, 37], [512], [1060]])) {
        const inputs = [shape, shape.slice(-1), shape].map((own) => t.random.integers(own));
        t.expect(() => compiled(...inputs.map((x) => t.upload(x))), chain(reference, ...inputs), `${name}, [${shape}]`);
      }
    }
  },

  refusals(t) {
    const { g } = t;
    const ones = (shape, dtype) => t.ctx.full(shape, 1, dtype);
    t.throws('shape-mismatch', ['[2,3]', '[2]'], () => g.less(ones([2, 3]), ones([2])));
    t.throws('invalid-argument', ['f32', 'i32', 'cast'], () => g.equal(ones([2]), ones([2], 'i32')));
    t.throws('invalid-argument', [0.5, 'i32'], () => g.greater(ones([2], 'i32'), 0.5));
    t.throws('invalid-argument', [], () => g.logicalAnd(1, 0));
    t.throws('invalid-argument', ['condition', 'f32'], () => g.where(ones([2]), 1, 2));
    t.throws('invalid-argument', ['condition'], () => g.where(1, ones([2]), 2));
    t.throws('invalid-argument', ['f32', 'i32'], () => g.where(ones([2], 'u8'), ones([2]), ones([2], 'i32')));
    t.throws('shape-mismatch', ['[2]', '[3]'], () => g.where(ones([2], 'u8'), 1, ones([3])));
  },
};
