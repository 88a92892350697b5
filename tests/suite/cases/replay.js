// Seeded random programs give the same values compiled as they do eagerly.
import { randomCall, randomTensor } from '../calls.js';
import { describeCall } from '../compare.js';
import { Node, Program, ROUNDS } from '../programs.js';
import { reference } from '../reference/index.js';
import { DTYPES, Plain, PlainWeights, range, vector } from '../reference/plain.js';
import { eachVariant, mapLeaves, onWasm } from '../tester.js';

const INPUT = Symbol('input');

/** Uploads weights and half of the constants now. The others are left for a body to upload. */
const withSomeUploaded = (t, args) =>
  mapLeaves(args, (leaf) => {
    if (leaf instanceof PlainWeights) return t.upload(leaf);
    return leaf instanceof Plain && t.random.chance() ? t.own(t.ctx.scope(() => t.upload(leaf))) : leaf;
  });

/** Gives `tensors`, which is indexed by node, with the results of `steps` added. */
function evaluate(t, steps, tensors) {
  const all = [...tensors];
  for (const { op, args, node } of steps)
    all[node.index] = t.call(op, ...mapLeaves(args, (leaf) => (leaf instanceof Node ? all[leaf.index] : leaf)));
  return all;
}

/** Ways to run the middle of a program. Each is a function from the tensors so far to those after it. */
const MIDDLES = {
  inline: (t, steps) => (tensors) => evaluate(t, steps, tensors),
  scoped: (t, steps) => (tensors) => t.ctx.scope(() => evaluate(t, steps, tensors)),
  'nested, by arguments'(t, steps) {
    const present = (list) => list.flatMap((tensor, index) => (tensor ? [index] : []));
    let indices;
    const inner = t.own(
      t.ctx.compile((list) =>
        evaluate(t, steps, Object.assign([], Object.fromEntries(indices.map((index, i) => [index, list[i]])))),
      ),
    );
    return (tensors) => inner((indices = present(tensors)).map((index) => tensors[index]));
  },
  'nested, by closure': (t, steps) => (tensors) => {
    const inner = t.ctx.compile(() => evaluate(t, steps, tensors));
    const all = inner();
    inner.dispose();
    return all;
  },
};

function checkProgram(t, label, dtypes) {
  const program = new Program(t.random, t.random.int(2, 12), dtypes);
  const steps = program.steps.map((step) => ({ ...step, args: withSomeUploaded(t, step.args) }));
  const [from, to] = range(2)
    .map(() => t.random.int(0, steps.length))
    .toSorted((a, b) => a - b);
  const kind = t.random.pick(Object.keys(MIDDLES));
  const body = (middle, inputs) => {
    const tensors = [];
    program.inputs.forEach((node, i) => (tensors[node.index] = inputs[i]));
    const all = evaluate(t, steps.slice(to), middle(evaluate(t, steps.slice(0, from), tensors)));
    // A result is read and disposed by itself, so one that is returned twice needs a second view.
    return program.results.map((node) => t.g.reshape(all[node.index], node.shape));
  };
  const middle = MIDDLES[kind](t, steps.slice(from, to));
  const forms = {
    compiled: t.own(t.ctx.compile((...inputs) => body(middle, inputs))),
    eager: (...inputs) => body(MIDDLES.inline(t, steps.slice(from, to)), inputs),
  };
  for (const round of range(ROUNDS)) {
    const expected = program.results.map((node) => node.values[round]);
    for (const [form, run] of Object.entries(forms)) {
      const call = () => run(...program.inputs.map((node) => t.upload(node.values[round])));
      t.expect(call, expected, `${label}, ${form}, round ${round}, steps ${from} to ${to} ${kind}: ${program}`);
    }
  }
}

async function checkPrograms(t, count, dtypes) {
  for (const index of range(count)) {
    checkProgram(t, `program ${index}`, dtypes);
    await t.settle();
    t.release();
  }
}

export default {
  'random programs agree with their eager form and the reference': (t) =>
    checkPrograms(t, t.byDepth(6, 40, 600, 150), ['f32', 'f32', 'f32', 'f16', 'i32']),

  'fused products agree in each variant': eachVariant('product', (t) => {
    const shapes = [
      [1, 33, 17],
      [5, 9, 68],
      [70, 5, 36],
      [33, 300, 9],
    ];
    for (const [m, k, n] of t.share(shapes, 1, 2, 4)) {
      const operands = [[m, k], [k, n], [n], [m, 1], [m, n]].map((shape) => t.random.integers(shape));
      const layer = (g) => (a, b, bias, gain, residual) =>
        g.relu(g.sub(g.mul(g.add(g.matmul(a, b), bias), gain), residual));
      const compiled = t.own(t.ctx.compile(layer(t.g)));
      t.expect(() => compiled(...operands.map((x) => t.upload(x))), layer(reference)(...operands), `${m}x${k}x${n}`);
    }
  }),

  'chains of cheap steps agree, at lengths around each edge'(t) {
    const chain = (g) => (x, y, z) => {
      const start = g.sub(g.relu(g.sub(2, g.mul(x, y))), z);
      return g.minimum(y, g.div(g.maximum(g.abs(start), x), 2));
    };
    const forked = (g) => (x, y, z) => {
      const shared = g.add(g.mul(x, 3), y);
      return g.add(g.neg(g.sub(z, g.relu6(g.abs(shared)))), shared);
    };
    const numberless = (g) => (x, y, z) => g.relu(g.add(g.mul(x, y), z));
    for (const body of [chain, forked, numberless]) {
      const compiled = t.own(t.ctx.compile(body(t.g)));
      for (const length of [1, 31, 32, 33, 511, 512, 513, 1060]) {
        const inputs = range(3).map(() => t.random.integers([length]));
        t.expect(
          () => compiled(...inputs.map((x) => t.upload(x))),
          body(reference)(...inputs),
          `${body.name}, ${length}`,
        );
      }
    }
  },

  'a chain passes on NaN and the sign of a zero': onWasm((t) => {
    const [x, y] = [
      [0, -0, NaN, 1],
      [0, -0, 1, NaN],
    ].map((values) => vector(values));
    for (const [op, zero] of [
      ['maximum', 0],
      ['minimum', -0],
    ]) {
      const compiled = t.own(t.ctx.compile((a, b) => t.g.div(1, t.g[op](b, t.g.neg(a)))));
      t.expect(() => compiled(t.upload(x), t.upload(y)), vector([1 / zero, 1 / zero, NaN, NaN]), op);
    }
  }),

  'every operation can be recorded, with each tensor an input, taken from outside or uploaded'(t) {
    for (const _ of range(t.byDepth(5, 60, 600, 200))) {
      const x = randomTensor(t.random, ['f32', 'f32', 'f16', ...DTYPES]);
      const [op, ...given] = randomCall(t.random, x);
      const args = withSomeUploaded(
        t,
        mapLeaves(given, (leaf) => (leaf === x ? INPUT : leaf)),
      );
      const compiled = t.own(
        t.ctx.compile((input) => t.call(op, ...mapLeaves(args, (leaf) => (leaf === INPUT ? input : leaf)))),
      );
      t.expect(() => compiled(t.upload(x)), reference[op](...given), describeCall(op, given));
    }
  },
};
