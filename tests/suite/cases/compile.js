// What compile() promises besides its values: when the body runs, what it may do, and what is kept.
import { counted } from '../counted.js';
import { filled, range, vector } from '../reference/plain.js';
import { internals } from '../tester.js';
import { QUANTIZED } from '../weights.js';

const tensor = (t, ...args) => t.own(t.ctx.tensor(...args));

export default {
  'runs its body once for each combination of inputs'(t) {
    const { ctx, g } = t;
    const double = counted(t, (x) => g.add(x, x));
    const runsAfter = (make) => (ctx.scope(() => void double(make())), double.runs);
    const square = () => ctx.full([2, 2], 1);
    const rows = (start) => () => g.slice(ctx.full([5, 2], 1), { start, end: start + 2 });
    const inputs = [
      square,
      square,
      rows(1),
      rows(3),
      () => ctx.full([3], 1),
      () => ctx.full([2, 2], 1, 'i32'),
      () => g.transpose(square()),
      square,
    ];
    t.equal(inputs.map(runsAfter), [1, 1, 1, 1, 2, 3, 4, 4], 'the runs so far');
  },

  'keeps the 32 recordings that were used last'(t) {
    const same = counted(t, (x) => x);
    const runsAfter = (length) => (t.ctx.scope(() => void same(t.ctx.tensor(new Float32Array(length)))), same.runs);
    range(32).forEach(runsAfter);
    t.equal([0, 32, 0, 2, 1].map(runsAfter), [32, 33, 33, 33, 34], 'the runs so far');
  },

  'takes lists of tensors, and tells their groupings apart'(t) {
    const [a, b] = [tensor(t, [1]), tensor(t, [2])];
    const joinFirst = counted(t, (first) => t.g.concat([first, first].flat()));
    t.expect(() => joinFirst([a, b]), vector([1, 2, 1, 2]));
    t.expect(() => joinFirst([a], [b]), vector([1, 1]));
    t.expect(() => joinFirst(b, [], a), vector([2, 2]));
    t.expect(() => joinFirst([b, b]), vector([2, 2, 2, 2]));
    t.equal(joinFirst.runs, 3, 'the runs');
  },

  'freezes numbers and uploads'(t) {
    let step = 1;
    const next = counted(t, (x) => t.g.add(t.g.mul(x, step), t.ctx.tensor([step, step])));
    t.expect(() => next(t.ctx.tensor([1, 2])), vector([2, 3]));
    step = 10;
    t.expect(() => next(t.ctx.tensor([3, 4])), vector([4, 5]));
  },

  'gives new tensors, which may be fed back'(t) {
    const step = counted(t, (x) =>
      t.g.add(
        t.g.matmul(
          x,
          t.ctx.tensor([
            [2, 0],
            [0, 2],
          ]),
        ),
        1,
      ),
    );
    const history = [tensor(t, [0, 1])];
    for (const _ of range(5)) history.push(step(history.at(-1)));
    history.forEach((x, i) => t.expect(() => x, vector([2 ** i - 1, 2 ** (i + 1) - 1]), `step ${i}`));
  },

  async 'rebuilds the structure that the body returned'(t) {
    const [x, outside, date] = [tensor(t, [1, 2]), tensor(t, [7]), new Date()];
    const compiled = counted(t, (input) => {
      const y = t.g.neg(input);
      const result = { list: [y, [y, input]], outside, date, count: 3 };
      return Object.assign(result, { self: result });
    });
    const [first, second] = [compiled(x), compiled(x)];
    t.ok(first.list !== second.list && first.list[0] !== second.list[0], 'two calls share part of their results');
    t.ok(first.self === first && first.list[0] === first.list[1][0], 'what was one thing became two');
    t.equal([first.date === date, first.count], [true, 3], 'the other values');
    for (const result of [first, second]) {
      const tensors = [result.list[0], result.list[1][1], result.outside];
      t.equal(await Promise.all(tensors.map((one) => one.array())), [[-1, -2], [1, 2], [7]], 'the values');
      for (const one of tensors) one.dispose();
    }
    t.equal([await x.array(), await outside.array()], [[1, 2], [7]], 'the originals, once their views are gone');
  },

  'keeps alive what the body took from outside, until it is disposed'(t) {
    const { ctx, g } = t;
    const bias = ctx.full([1024], 1);
    const weights = ctx.weights({ format: 'dense', layout: 'kn', k: 1, n: 1024, data: new Float32Array(1024).fill(2) });
    const layer = ctx.compile((x) => g.matmul(x, weights, { bias }));
    const before = ctx.memory().bytes;
    ctx.scope(() => void layer(ctx.tensor([1])));
    for (const taken of [bias, weights]) taken.dispose();
    t.equal(
      [ctx.memory().tensors, ctx.memory().bytes >= before],
      [0, true],
      'the tensors, and whether the bytes count',
    );
    // These would take the buffers, if those were free.
    ctx.scope(() => range(4).forEach(() => ctx.full([1024], 9)));
    t.expect(() => layer(ctx.tensor([3])), filled([1024], 7));
    t.throws('disposed', ['disposed'], () => layer(ctx.tensor([[3]])));
    layer.dispose();
    layer.dispose();
    t.equal(ctx.memory().bytes, 4096, 'the bytes, with only the result left');
    t.throws('disposed', ['compiled'], () => layer(ctx.tensor([3])));
  },

  async 'shares buffers between temporaries, and between recordings'(t) {
    const { ctx, g } = t;
    const x = t.own(ctx.full([64, 64], 1));
    const deep = () => counted(t, (start) => range(40).reduce((y) => g.softmax(y), start));
    const bytesAfter = async (compiled) => (await compiled.prepare(x), ctx.memory().bytes / (4 * 64 * 64));
    t.equal([await bytesAfter(deep()), await bytesAfter(deep())], [3, 3], 'the input and two temporaries');
  },

  async 'growing shapes hold the temporaries of the last, and the earlier ones still run'(t) {
    const { ctx, g } = t;
    const total = counted(t, (x) => g.sum(g.softmax(g.softmax(x))));
    for (const rows of range(8)) ctx.scope(() => void total(ctx.full([8 + rows, 64], 1)));
    t.equal(ctx.memory().bytes / (4 * 15 * 64), 2, 'the temporaries');
    const first = t.own(total(t.own(ctx.full([8, 64], 1))));
    t.equal([Math.round(await first.item()), total.runs], [8, 8], 'the first shape again, and the runs');
  },

  async 'prepare records, and runs nothing'(t) {
    const x = tensor(t, [1, -2]);
    const compiled = counted(t, (input) => t.g.sum(t.g.relu(t.g.mul(input, 3))));
    t.equal(await t.ctx.profile(() => compiled.prepare(x)), [], 'the profile');
    t.expect(() => compiled(x), filled([], 3));
    t.equal(compiled.runs, 1, 'the runs');
    await t.rejects('invalid-argument', ['inputs[0]', '5'], () => compiled.prepare(5));
    const preparing = compiled.prepare(tensor(t, [1, 2, 3], [3], 'i32'));
    compiled.dispose();
    await preparing;
  },

  'follows a change of tuning'(t) {
    const compiled = counted(t, (x) => t.g.matmul(x, x));
    const variants = internals(t.ctx).variants().product;
    for (const variant of [...t.share(variants, 2, 4), undefined]) {
      internals(t.ctx).force('product', variant);
      t.expect(() => compiled(t.ctx.full([40, 40], 1)), filled([40, 40], 40), `${variant}`);
    }
    t.equal(compiled.runs, 1, 'the runs');
  },

  async 'refuses in a body what cannot be recorded, and runs nothing'(t) {
    const { ctx, g } = t;
    const [x, outside, other] = [tensor(t, [1]), tensor(t, [2]), counted(t, g.neg)];
    const mistakes = {
      'data()': (y) => y.data(),
      'array()': () => outside.array(),
      'item()': (y) => void y.item(),
      'sync()': () => void ctx.sync(),
      'tune()': () => void ctx.tune(),
      'profile()': () => void ctx.profile(() => {}),
      'prepare()': (y) => void other.prepare(y),
      'weights()': () => ctx.weights(QUANTIZED.q4(t.random, 32, 1).source),
      'loadWeights()': () => void ctx.loadWeights(QUANTIZED.q4(t.random, 32, 1).source),
      'kvCache()': () => ctx.kvCache({ heads: 1, headSize: 1, capacity: 1 }),
      'keep()': (y) => ctx.keep(y),
      promise: async (y) => y,
      outside: () => outside.dispose(),
      input: (_, input) => input.dispose(),
      compiledfunction: () => other.dispose(),
      context: () => ctx.dispose(),
      ...(ctx.gpuDevice && { 'toGpuBuffer()': (y) => y.toGpuBuffer() }),
    };
    const rows = await ctx.profile(() => {
      for (const [word, mistake] of Object.entries(mistakes))
        t.throws('invalid-argument', [word], () => counted(t, (input) => mistake(g.neg(input), input))(x), word);
    });
    t.equal([rows, ctx.memory().tensors, ctx.memory().bytes], [[], 2, 8], 'the work done, and the memory');
    t.expect(() => other(outside), vector([-2]));
  },

  'a body may dispose of its own tensors, catch its errors and be tried again'(t) {
    const { ctx, g } = t;
    let [fails, escaped] = [true];
    const compiled = counted(t, (x) => {
      const [one, scaled] = [ctx.tensor([1, 1]), g.mul(x, 2)];
      escaped = g.add(scaled, one);
      for (const own of [one, scaled]) own.dispose();
      t.throws('shape-mismatch', ['[3]'], () => g.add(x, ctx.full([3], 1)));
      if (fails) throw new g.WebGemmError('unavailable', 'not yet');
      return g.neg(escaped);
    });
    t.throws('unavailable', ['notyet'], () => compiled(ctx.tensor([1, 2])));
    fails = false;
    t.expect(() => compiled(ctx.tensor([1, 2])), vector([-3, -5]));
    t.throws('disposed', ['[2]'], () => g.neg(escaped));
  },

  async 'checks every call'(t) {
    const { ctx, g } = t;
    const compiled = counted(t, (x) => g.neg(x));
    const [gone, foreign] = [ctx.tensor([1]), (await t.newContext()).tensor([1])];
    compiled(gone).dispose();
    gone.dispose();
    t.throws('disposed', ['inputs[0]'], () => compiled(gone));
    t.throws('invalid-argument', ['inputs[0]', 'anothercontext'], () => compiled(foreign));
    t.throws('invalid-argument', ['inputs[1][0]', '2'], () => compiled(ctx.tensor([1]), [2]));
    t.throws('invalid-argument', ['inputs[0]', 'Weights'], () => compiled(t.upload(QUANTIZED.q4(t.random, 32, 1))));
    t.throws('too-large', ['4097', '4096'], () => compiled(Array(4097)));
    t.throws('invalid-argument', ['body', '7'], () => ctx.compile(7));
    t.throws('invalid-argument', ['result', 'anothercontext'], () => counted(t, () => foreign)());
    const endless = counted(t, (x) => endless(x));
    t.throws('too-large', ['64'], () => endless(ctx.tensor([1])));
    t.expect(() => compiled(ctx.tensor([1])), vector([-1]));
  },

  'refuses a body of more than 65,536 operations'(t) {
    const endless = counted(t, (x) => {
      for (;;) t.g.neg(x).dispose();
    });
    t.throws('too-large', ['65536'], () => endless(t.ctx.tensor([1])));
  },
};
