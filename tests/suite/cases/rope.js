// rope: which values pair up, how far they turn, and from which position.
import { cycle, laidOut, LAYOUT_NAMES, tokenMajor } from '../inputs.js';
import { filled, vector } from '../reference/plain.js';

const frequencies = (t, pairs) => t.random.reals([pairs], 'f32', 0, 1);

export default {
  'head sizes, in both pairings'(t) {
    for (const size of t.byDepth([2, 64], [2, 6, 64, 256], [2, 4, 6, 8, 10, 30, 64, 80, 96, 128, 254, 256])) {
      for (const interleaved of [undefined, true])
        for (const tokens of [1, 37]) t.agree('rope', t.random.reals([2, tokens, size]), { interleaved, offset: 3 });
    }
    t.agree('rope', t.random.reals([300, 64]));
  },

  'base, frequencies and a part of each head'(t) {
    for (const interleaved of [false, true]) {
      const turn = (d, options) => t.agree('rope', t.random.reals([2, 3, 5, d]), { interleaved, ...options });
      for (const base of [1, 100, 500000, 1e6]) turn(16, { base, offset: 1000 });
      for (const size of [2, 6, 12]) turn(cycle([16, 13], size >> 2), { size, offset: 7 });
      turn(16, { frequencies: frequencies(t, 8), offset: 7 });
      turn(16, { frequencies: laidOut(frequencies(t, 3), 7), size: 6 });
      turn(4, { frequencies: vector([0, -0.25]), offset: 9 });
    }
  },

  'an offset in a tensor'(t) {
    const x = t.random.reals([2, 5, 8]);
    for (const offset of [filled([], 0, 'i32'), filled([], 77, 'i32'), vector([4099], 'i32'), vector([9], 'u32')])
      t.agree('rope', x, { offset });
    t.agree('rope', x, { offset: laidOut(vector([31], 'i32'), 2) });
  },

  'an offset for each sequence'(t) {
    for (const shape of [[2, 1], [3], [2, 3]])
      t.agree('rope', t.random.reals([2, 3, 5, 8]), { offset: t.random.integers(shape, 'i32', 0, 9999) });
  },

  'a negative offset turns the other way'(t) {
    for (const offset of [-3, -70000, filled([], -3, 'i32')]) t.agree('rope', t.random.reals([2, 5, 8]), { offset });
  },

  'angles hold far out'(t) {
    const x = t.random.reals([9, 128]);
    for (const position of [4096, 32768, 100003, 131072]) {
      const offset = position - 8;
      for (const options of [{}, { base: 500000, interleaved: true }, { frequencies: frequencies(t, 64) }]) {
        t.agree('rope', x, { ...options, offset });
        t.agree('rope', x, { ...options, offset: filled([], offset, 'i32') });
      }
    }
  },

  'f16, views and empty tensors'(t) {
    LAYOUT_NAMES.slice(0, t.byDepth(3, 8)).forEach((_, index) => {
      const x = t.random.reals([2, 3, 5, 6], cycle(['f32', 'f16', 'f32'], index));
      t.agree('rope', laidOut(x, index), { offset: 11, interleaved: index > 3 });
    });
    t.agree('rope', tokenMajor(t.random.reals([2, 3, 5, 8])), { offset: 2 });
    t.agree('rope', t.random.reals([3, 7], 'f16'), { size: 6, offset: 2 });
    t.agree('rope', filled([2, 0, 8], 0));
    t.agree('rope', filled([0, 3, 8], 0));
  },

  refusals(t) {
    const EITHER = ['invalid-argument', 'shape-mismatch'];
    const ones = (shape, dtype) => t.ctx.full(shape, 1, dtype);
    const refuses = (codes, words, options) =>
      t.throws(codes, words, () => t.g.rope(ones([3, 8]), options()), `${options}`);
    t.throws(EITHER, ['[8]'], () => t.g.rope(ones([8])));
    t.throws(EITHER, [7], () => t.g.rope(ones([3, 7])));
    t.throws('invalid-argument', ['i32'], () => t.g.rope(ones([3, 8], 'i32')));
    for (const size of [3, 10, -2]) refuses(EITHER, ['size', size], () => ({ size }));
    for (const base of [0, -1, NaN]) refuses('invalid-argument', ['base', base], () => ({ base }));
    for (const offset of [2 ** 31, 0.5]) refuses('invalid-argument', ['offset', offset], () => ({ offset }));
    refuses('invalid-argument', ['offset', 'f32'], () => ({ offset: ones([]) }));
    refuses(EITHER, ['offset', '[7]'], () => ({ offset: ones([7], 'i32') }));
    refuses(EITHER, ['frequencies', '[8]', 4], () => ({ frequencies: ones([8]) }));
    refuses('invalid-argument', ['frequencies', 'base'], () => ({ frequencies: ones([4]), base: 100 }));
    refuses('invalid-argument', ['interleaved'], () => ({ interleaved: 1 }));
    t.agree('rope', t.random.reals([3, 8]));
  },
};
