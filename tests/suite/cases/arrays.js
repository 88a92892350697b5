// Getting data in and out, as apps really hold it.
import { ARRAYS, DTYPES, filled, halfFromBits, plain, range, RANGES, vector } from '../reference/plain.js';
import { reference } from '../reference/index.js';
import { nbitsWeights } from '../weights.js';

const VALUES = [1, 2, 3, 4];

function detached() {
  const array = new Float32Array(4);
  structuredClone(array.buffer, { transfer: [array.buffer] });
  return array;
}

/** Ways to hold the same values as `array`. */
function holders(t, array) {
  const Kind = array.constructor;
  const on = (buffer, ...place) => {
    const view = new Kind(buffer, ...place);
    view.set(array);
    return view;
  };
  return {
    subarray: on(new Uint8Array(array.byteLength + 64).fill(255).buffer, 3 * Kind.BYTES_PER_ELEMENT, array.length),
    shared: on(new SharedArrayBuffer(array.byteLength)),
    resizable: on(new ArrayBuffer(array.byteLength, { maxByteLength: 2 * array.byteLength })),
    'another realm': t.host.evaluateElsewhere(`new ${Kind.name}([${array}])`),
  };
}

export default {
  'each dtype comes back as it went in'(t) {
    for (const dtype of DTYPES) {
      for (const shape of [[], [0], [1], [3], [5, 7], [2, 0, 2], [70001]]) {
        const x = t.random.values(shape, dtype);
        t.expect(() => t.upload(x), x, `tensor of ${dtype}[${shape}]`);
      }
      for (const value of RANGES[dtype] ?? [0.1, NaN, -Infinity]) {
        t.expect(() => t.ctx.full([3, 5], value, dtype), filled([3, 5], value, dtype), `full of ${dtype} ${value}`);
      }
    }
  },

  'dtypes and shapes by default'(t) {
    const { ctx } = t;
    const kinds = [
      ...Object.entries(ARRAYS).filter(([dtype]) => dtype !== 'f16'),
      ['f32', Float64Array],
      ['u8', Uint8ClampedArray],
    ];
    for (const [dtype, Kind] of kinds) t.expect(() => ctx.tensor(new Kind(VALUES)), vector(VALUES, dtype), Kind.name);
    t.expect(() => ctx.tensor(new BigInt64Array([101n, -5n, 2n ** 31n - 1n])), vector([101, -5, 2 ** 31 - 1], 'i32'));
    t.expect(() => ctx.tensor(7), filled([], 7));
    t.expect(() => ctx.tensor([]), vector([]));
    t.expect(() => ctx.tensor([[], []]), filled([2, 0], 0));
    t.expect(
      () =>
        ctx.tensor([
          [[1], [2]],
          [[3], [4]],
        ]),
      plain([2, 2, 1], 'f32', VALUES),
    );
    t.expect(() => ctx.tensor(VALUES, [2, 2]), plain([2, 2], 'f32', VALUES));
    t.expect(() => ctx.full([2], 3), vector([3, 3]));
  },

  'values are converted'(t) {
    const reals = [0.1, 2049, 2051, 65519, 65520, 3 * 2 ** -25, -1e-9, NaN];
    t.expect(() => t.ctx.tensor(new Float32Array(reals), undefined, 'f16'), vector(reals, 'f16'));
    t.expect(() => t.ctx.tensor(new Float64Array(reals)), vector(reals));
    for (const dtype of DTYPES) {
      for (const data of [
        VALUES,
        new Int8Array(VALUES),
        new Float32Array(VALUES),
        new BigInt64Array(VALUES.map(BigInt)),
      ]) {
        t.expect(() => t.ctx.tensor(data, [4], dtype), vector(VALUES, dtype), `${data.constructor.name} as ${dtype}`);
      }
    }
    t.expect(() => t.ctx.tensor([16777217, 2 ** 32 - 1], [2], 'u32'), vector([16777217, 2 ** 32 - 1], 'u32'));
  },

  async 'resizable memory that is uploaded in pieces'(t) {
    const length = 2 ** 24 + 7;
    const bytes = new Uint8Array(new ArrayBuffer(length, { maxByteLength: length }));
    const marked = [0, 2 ** 24 - 1, 2 ** 24, length - 1];
    marked.forEach((at, i) => (bytes[at] = i + 1));
    const read = await t.own(t.ctx.tensor(bytes)).data();
    t.equal([read.length, ...marked.map((at) => read[at])], [length, 1, 2, 3, 4], 'the length and the marks');
  },

  'subarrays, shared and resizable memory, and other realms'(t) {
    for (const dtype of ['f32', 'i16', 'u8']) {
      for (const [name, array] of Object.entries(holders(t, new ARRAYS[dtype]([...VALUES, 5])))) {
        t.expect(() => t.ctx.tensor(array), vector([...VALUES, 5], dtype), `tensor from ${dtype}, ${name}`);
        t.expect(
          () => t.ctx.fromBytes(array, [5], dtype),
          vector([...VALUES, 5], dtype),
          `fromBytes from ${dtype}, ${name}`,
        );
      }
    }
    const weights = nbitsWeights(t.random, 32, 3, { zeros: 'packed' });
    for (const name of Object.keys(holders(t, new Uint8Array(1)))) {
      const fields = ['data', 'scales', 'zeroPoints'].map((field) => [field, holders(t, weights.source[field])[name]]);
      const source = { ...weights.source, ...Object.fromEntries(fields) };
      t.expect(
        () => t.g.embedding(t.own(t.ctx.weights(source)), [0, 2]),
        reference.embedding(weights, [0, 2]),
        `weights, ${name}`,
      );
    }
    const elsewhere = t.host.evaluateElsewhere;
    t.expect(
      () => t.ctx.fromBytes(elsewhere('new Float32Array([1, 2, 3, 4]).buffer'), elsewhere('[4]'), 'f32'),
      vector(VALUES),
    );
    t.expect(() => t.g.sum(t.ctx.tensor(elsewhere('[[1, 2], [3, 4]]')), elsewhere('({ axis: [0] })')), vector([4, 6]));
  },

  "the host's own arrays"(t) {
    const pixels = globalThis.Buffer
      ? Buffer.from([9, ...VALUES]).subarray(1)
      : new ImageData(new Uint8ClampedArray(VALUES), 1).data;
    t.expect(() => t.ctx.tensor(pixels), vector(VALUES, 'u8'));
    t.expect(() => t.ctx.fromBytes(pixels, [2], 'i16'), vector([0x201, 0x403], 'i16'));
    // Browsers have Float16Array; Node has it from version 24.
    if (!globalThis.Float16Array) return;
    t.expect(() => t.ctx.tensor(new Float16Array([0.1, 2, 3])), vector([0.1, 2, 3], 'f16'));
    const [matrix, quantized] = [t.random.integers([37, 9]), nbitsWeights(t.random, 37, 9, { zeros: 'float' })];
    const halves = (source, ...fields) => ({
      ...source,
      ...Object.fromEntries(fields.map((field) => [field, new Float16Array(source[field])])),
    });
    const dense = { source: halves({ format: 'dense', layout: 'kn', k: 37, n: 9, data: matrix.data }, 'data'), matrix };
    for (const { source, matrix: values } of [
      dense,
      { ...quantized, source: halves(quantized.source, 'scales', 'zeroPoints') },
    ]) {
      for (const a of [t.random.integers([1, 37]), t.random.integers([18, 37])]) {
        t.expect(
          () => t.g.matmul(t.upload(a), t.own(t.ctx.weights(source))),
          reference.matmul(a, values),
          `${source.format} weights of Float16Array`,
        );
      }
    }
  },

  'bytes at any alignment'(t) {
    for (const dtype of DTYPES.filter((one) => one !== 'f16')) {
      const x = t.random.values([7], dtype);
      const bytes = new Uint8Array(new ARRAYS[dtype](x.data).buffer);
      for (const offset of [0, 1, 2, 3]) {
        const file = new Uint8Array([...range(offset), ...bytes, 9]);
        t.expect(
          () => t.ctx.fromBytes(new DataView(file.buffer, offset, bytes.length), [7], dtype),
          x,
          `${dtype} at byte ${offset}`,
        );
      }
      t.expect(() => t.ctx.fromBytes(bytes.buffer, [7], dtype), x, `${dtype} from an ArrayBuffer`);
    }
    const patterns = range(2 ** 16);
    const odd = Uint8Array.from([0, ...patterns.flatMap((bits) => [bits & 255, bits >> 8])]).subarray(1);
    t.expect(() => t.ctx.fromBytes(odd, [2 ** 16], 'f16'), vector(patterns.map(halfFromBits), 'f16'));
    t.expect(
      () => t.ctx.fromBytes(odd, [2 ** 16], 'bf16'),
      vector(new Float32Array(Uint32Array.from(patterns, (bits) => bits << 16).buffer)),
    );
  },

  async 'data is copied in at the call, and reads belong to the caller'(t) {
    const [data, shape] = [new Float32Array(VALUES), [2, 2]];
    const busy = t.own(t.ctx.full([200, 200], 1));
    t.own(t.g.matmul(busy, busy));
    const tensors = [t.ctx.tensor(data, shape), t.ctx.fromBytes(data, shape, 'f32')].map((x) => t.own(x));
    const weights = t.own(t.ctx.weights({ format: 'dense', layout: 'nk', k: 2, n: 2, data }));
    data.fill(0);
    shape.fill(9);
    tensors.push(t.own(t.g.embedding(weights, [0, 1])));
    for (const x of tensors) {
      const first = await x.data();
      t.ok(first.buffer instanceof ArrayBuffer && first.buffer.byteLength === 16, 'a read has a buffer of its own');
      first.fill(7);
      t.equal(
        await x.array(),
        [
          [1, 2],
          [3, 4],
        ],
        'values after their source and an earlier read were overwritten',
      );
    }
  },

  async 'data, array and item'(t) {
    const make = (...args) => t.own(t.ctx.tensor(...args));
    t.equal(await make(5).array(), 5, 'array() of rank 0');
    t.equal(await make([], [2, 0, 3]).array(), [[], []], 'array() of [2,0,3]');
    t.equal(
      await t.own(t.g.transpose(make(VALUES, [2, 2], 'i8'))).array(),
      [
        [1, 3],
        [2, 4],
      ],
      'array() of a view',
    );
    t.equal(await make([[2.5]]).item(), 2.5, 'item()');
    t.equal([...(await make(VALUES, [4], 'f16').data('f32'))], VALUES, "data('f32') of f16");
    t.equal([...(await make(VALUES, [4], 'u32').data('u32'))], VALUES, "data('u32')");
    await t.rejects('invalid-argument', ['cast', 'i32', 'f32'], () => make(VALUES).data('i32'));
    await t.rejects(['invalid-argument', 'shape-mismatch'], [4], () => make(VALUES).item());
  },

  'bad data gets an error that names the cause'(t) {
    const { ctx } = t;
    const codes = ['invalid-argument', 'shape-mismatch'];
    const holed = [1, 2, 3];
    delete holed[1];
    const loop = [];
    loop.push(loop);
    t.throws(codes, [/ragged/i], () => ctx.tensor([[1, 2], [3]]));
    t.throws(codes, [/ragged/i], () => ctx.tensor([[1, 2], 3]));
    t.throws(codes, [/hole|undefined/], () => ctx.tensor(holed));
    t.throws(codes, [/string|["']2["']/], () => ctx.tensor([1, '2']));
    t.throws(codes, [/string|["']12["']/], () => ctx.tensor('12'));
    t.throws(codes, ['null'], () => ctx.tensor([1, null]));
    t.throws(codes, ['detached'], () => ctx.tensor(detached()));
    t.throws(codes, ['detached'], () => ctx.fromBytes(detached().buffer, [0], 'f32'));
    t.throws(codes, ['detached'], () => ctx.weights({ format: 'dense', layout: 'kn', k: 2, n: 2, data: detached() }));
    t.throws([...codes, 'too-large'], [8], () => ctx.tensor(loop));
    t.throws(codes, [256, 'u8'], () => ctx.tensor([256], [1], 'u8'));
    t.throws(codes, [-1, 'u32'], () => ctx.tensor(new Int32Array([-1]), [1], 'u32'));
    t.throws(codes, [1.5, 'i32'], () => ctx.tensor([1.5], [1], 'i32'));
    t.throws(codes, ['NaN', 'i16'], () => ctx.tensor(new Float32Array([NaN]), [1], 'i16'));
    t.throws(codes, [2 ** 31, 'i32'], () => ctx.tensor(new BigInt64Array([2n ** 31n])));
    t.throws(codes, [300, 'i8'], () => ctx.full([2], 300, 'i8'));
    t.throws(codes, ['[2,3]', 4], () => ctx.tensor(VALUES, [2, 3]));
    t.throws(codes, [7, 8], () => ctx.fromBytes(new Uint8Array(7), [2], 'f32'));
  },
};
