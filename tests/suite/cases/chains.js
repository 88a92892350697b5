// Random chains of operations over random shapes, dtypes and views.
//
// A whole chain is queued before anything is read. Each step is then checked against the reference applied to the
// package's own previous result, so that rounding does not pile up and a failure names the step at fault.
import { randomCall, randomTensor } from '../calls.js';
import { describeCall } from '../compare.js';
import { reference } from '../reference/index.js';
import { DTYPES, filled, isFloat, plain, range } from '../reference/plain.js';
import { mapLeaves } from '../tester.js';

const STEPS = 6;
const mainResult = (result) => result.values ?? result;
const replaced = (args, from, to) => mapLeaves(args, (x) => (x === from ? to : x));

/** Calls that keep values modest, since GPUs are free in what they make of overflow. */
function plan(random, start) {
  const steps = [];
  for (let input = start; steps.length < STEPS;) {
    const [op, ...args] = randomCall(random, input);
    const { shape, dtype, data } = mainResult(reference[op](...args));
    if (data.length > 20000 || shape.length > 6 || (isFloat(dtype) && !data.every((value) => Math.abs(value) < 1000)))
      continue;
    steps.push({ op, args, input });
    input = plain(shape, dtype, data);
  }
  return steps;
}

async function runChain(t, index) {
  const start = randomTensor(
    t.random,
    t.byDepth(['f32'], ['f32', 'f32', 'f16', 'u8'], ['f32', 'f32', 'f16', ...DTYPES]),
  );
  const steps = plan(t.random, start);
  const reads = [];
  t.ctx.scope(() => {
    const results = [t.upload(start)];
    for (const { op, args, input } of steps)
      results.push(mainResult(t.call(op, ...replaced(args, input, results.at(-1)))));
    reads.push(...results.map((result) => t.read(result)));
  });
  const values = await Promise.all(reads);
  steps.forEach(({ op, args, input }, step) => {
    const expected = mainResult(
      reference[op](...replaced(args, input, plain(input.shape, input.dtype, values[step].data))),
    );
    const history = steps.slice(0, step + 1).map((one) => describeCall(one.op, one.args));
    t.compare(values[step + 1], expected, `chain ${index}: ${history.join(' → ')}`);
  });
}

export default {
  async 'give the same bits whether or not the queue is busy'(t) {
    const size = t.byDepth(64, 512);
    const [x, long] = [t.random.reals([8, 30000]), filled([size, size], 1)].map((values) => t.own(t.upload(values)));
    const sums = () => t.read(t.own(t.g.sum(x, { axis: 1 })));
    await t.ctx.sync();
    const idle = await sums();
    t.own(t.g.matmul(long, long));
    t.compare(await sums(), idle, 'sums behind a product');
  },

  async 'each step agrees with the reference'(t) {
    for (const index of range(t.byDepth(3, 12, 400, 50))) await runChain(t, index);
  },
};
