// pad, slices with steps, arange, and a tensor's bytes.
import { cycle, laidOut, TILE_EDGES } from '../inputs.js';
import { slice } from '../reference/layout.js';
import { DTYPES, filled, halfFromBits, plain, range, vector } from '../reference/plain.js';

const INVALID = 'invalid-argument';
const MODES = ['constant', 'reflect', 'edge', 'wrap'];

export default {
  'pad, in each mode and dtype'(t) {
    t.share(DTYPES, 2, 4, 7).forEach((dtype, index) => {
      MODES.forEach((mode, turn) => {
        const x = laidOut(t.random.values([2, 3, 5], dtype), index + turn);
        t.agree(
          'pad',
          x,
          [
            [0, 1],
            [2, 0],
            [3, 4],
          ],
          mode === 'constant' ? { value: 7 } : { mode },
        );
      });
    });
    t.agree('pad', vector([1, 2]), [[1, 1]], { value: -Infinity });
    t.gives(vector([3, 2, 1, 2, 3, 2, 1, 2, 3, 2]), 'pad', vector([1, 2, 3]), [[2, 5]], { mode: 'reflect' });
  },

  'pad, at every edge and beyond the extent'(t) {
    TILE_EDGES.slice(1).forEach((width, index) => {
      if (index % t.byDepth(5, 2, 1) === 0)
        t.agree(
          'pad',
          t.random.reals([3, width]),
          [
            [1, 0],
            [index % 5, 2],
          ],
          { mode: cycle(MODES, index >> 1) },
        );
    });
    for (const mode of MODES) {
      t.agree(
        'pad',
        t.random.reals([1, 2, 3]),
        [
          [2, 2],
          [5, 4],
          [9, 11],
        ],
        { mode },
      );
      t.agree(
        'pad',
        filled([0, 2], 1),
        [
          [0, 0],
          [1, 1],
        ],
        { mode },
      );
      t.agreeCompiled(
        'pad',
        t.random.reals([3, 5]),
        [
          [1, 0],
          [2, 2],
        ],
        { mode },
      );
    }
    t.agree(
      'pad',
      filled([0, 2], 1),
      [
        [1, 2],
        [0, 0],
      ],
      { value: 3 },
    );
    t.agree('pad', filled([], 1), []);
  },

  'slices with steps'(t) {
    const x = t.random.reals([3, 7]);
    const bounds = [undefined, -Infinity, -8, -7, -2, 0, 1, 6, 7, 2 ** 63];
    for (const step of [2, 3, 7, 2 ** 63, -1, -2, -7, -(2 ** 63)])
      for (const start of bounds)
        for (const end of t.share(bounds, 2, 10)) t.agree('slice', x, { axis: 1, start, end, step });
    t.share(DTYPES, 2, 4, 7).forEach((dtype, index) => {
      for (const step of [2, -1])
        t.agree('slice', laidOut(t.random.values([5, 2, 9], dtype), index), { axis: index % 3, step });
    });
    t.gives(vector([4, 2]), 'slice', vector([0, 1, 2, 3, 4, 5]), { start: -2, end: 0, step: -2 });
    t.agree('slice', filled([0, 2], 1), { step: -1 });
    t.agree(
      'matmul',
      slice(t.random.integers([9, 10]), { axis: 1, step: 2 }),
      slice(t.random.integers([15, 4]), { step: 3 }),
    );
    t.agreeCompiled('slice', x, { axis: 1, step: -1 });
  },

  'a positive step takes no memory'(t) {
    const x = t.own(t.ctx.full([64, 64], 1));
    const before = t.ctx.memory().bytes;
    t.own(t.g.slice(x, { axis: 1, start: 1, step: 2 }));
    t.equal(t.ctx.memory().bytes, before, 'the bytes in use');
  },

  arange(t) {
    const { ctx } = t;
    t.expect(() => ctx.arange(2, 5), vector([2, 3, 4], 'i32'));
    t.expect(() => ctx.arange(5, -3, -3), vector([5, 2, -1], 'i32'));
    t.expect(() => ctx.arange(3, 3), vector([], 'i32'));
    t.expect(() => ctx.arange(3, 9, -1), vector([], 'i32'));
    t.expect(() => ctx.arange(0, 2.5), vector([0, 1, 2]));
    t.expect(
      () => ctx.arange(1, 4001, 0.1),
      plain([40000], 'f32', (i) => 1 + i * 0.1),
    );
    t.expect(() => ctx.arange(2 ** 32 - 2, 2 ** 32, 1, 'u32'), vector([2 ** 32 - 2, 2 ** 32 - 1], 'u32'));
    for (const dtype of t.share(DTYPES, 2, 7)) t.expect(() => ctx.arange(0, 128, 1, dtype), vector(range(128), dtype));
    const shifted = t.own(ctx.compile((x) => t.g.add(x, ctx.arange(0, 3))));
    for (const by of [1, 5]) t.expect(() => shifted(ctx.full([], by, 'i32')), vector([by, by + 1, by + 2], 'i32'));
  },

  async 'bytes() undoes fromBytes'(t) {
    for (const dtype of DTYPES) {
      const size = Number(dtype.slice(1)) / 8;
      const given = t.random.bytes(15 * size);
      t.equal([...(await t.own(t.ctx.fromBytes(given, [3, 5], dtype)).bytes())], [...given], `the bytes of ${dtype}`);
    }
    const halves = t.own(t.ctx.scope(() => t.g.transpose(t.ctx.tensor([1, 2, -0.5, 65504], [2, 2], 'f16'))));
    t.equal([...new Uint16Array((await halves.bytes()).buffer)], [0x3c00, 0xb800, 0x4000, 0x7bff], 'a view of f16');
    t.equal((await t.own(t.ctx.full([0], 1)).bytes()).length, 0, 'the bytes of an empty tensor');
    t.throws(INVALID, ['bytes()', 'compile'], () => t.own(t.ctx.compile((x) => x.bytes()))(halves));
  },

  'weights take the bits of f16'(t) {
    const bits = Uint16Array.of(0x3c00, 0xb800, 0x4000, 0x4500);
    const values = Array.from(bits, halfFromBits);
    const columns = (source) => t.g.embedding(t.own(t.ctx.weights(source)), [0, 1]);
    t.expect(() => columns({ format: 'dense', layout: 'nk', k: 2, n: 2, data: bits }), plain([2, 2], 'f32', values));
    const blocks = { format: 'matmul-nbits', k: 16, n: 2, bits: 8, blockSize: 16, data: new Uint8Array(32).fill(9) };
    const expected = plain([2, 16], 'f32', (i) => (9 - values[2 + (i >> 4)]) * values[i >> 4]);
    t.expect(() => columns({ ...blocks, scales: bits.subarray(0, 2), zeroPoints: bits.subarray(2) }), expected);
  },

  refusals(t) {
    const { g, ctx } = t;
    const x = t.own(ctx.full([3], 1, 'u8'));
    t.throws('shape-mismatch', ['pads', '[3]'], () => g.pad(x, []));
    t.throws(INVALID, ['pads[0]', 1], () => g.pad(x, [1]));
    t.throws(INVALID, ['pads', -1], () => g.pad(x, [[0, -1]]));
    t.throws(INVALID, ['mode', 'mirror', 'wrap'], () => g.pad(x, [[1, 1]], { mode: 'mirror' }));
    t.throws(INVALID, ['value', 'edge'], () => g.pad(x, [[1, 1]], { mode: 'edge', value: 1 }));
    t.throws(INVALID, ['value', 300, 'u8'], () => g.pad(x, [[1, 1]], { value: 300 }));
    t.throws(INVALID, ['wrap', '[0]'], () => g.pad(ctx.full([0], 1), [[1, 1]], { mode: 'wrap' }));
    t.throws('too-large', [], () => g.pad(x, [[2 ** 31 - 1, 2 ** 31 - 1]]));
    for (const step of [0, 0.5]) t.throws(INVALID, ['step', step], () => g.slice(x, { step }));
    t.throws(INVALID, ['step', 0], () => ctx.arange(0, 1, 0));
    t.throws(INVALID, ['end', Infinity], () => ctx.arange(0, Infinity));
    t.throws(INVALID, [256, 'u8'], () => ctx.arange(0, 257, 1, 'u8'));
    t.throws(INVALID, ['step', 0.5, 'i32'], () => ctx.arange(0, 2.5, 0.5, 'i32'));
    t.throws('too-large', [1e12], () => ctx.arange(0, 1e12));
  },
};
