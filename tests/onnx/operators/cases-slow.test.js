// Runs ONNX's node tests and the cases that ONNX Runtime answers. Each runs with its inputs fed, and again with them as
// constants, which takes the host's arithmetic, folding and packed weights. WEBGEMM_ONLY is a pattern that picks some.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { ctx, open } from '../host.js';
import { assertOutputs, bytesOf, tensorsOf } from '../stored.js';
import { casesOf } from './cases.js';

/** The node tests that neither pass nor are refused by `create`, and why. */
const LISTED = [
  // The log of a sum that has rounded to 1 is 0, where these allow no absolute error around -3e-8.
  /^logsoftmax_small_log_probability_float32_axis_-?\d(_expanded)?(_ver18)?$/,
  // Training mode is an input, so only `run` can refuse it.
  /^training_dropout(_default)?(_mask)?$/,
  // It expects NumPy's random numbers.
  /^bernoulli_seed_expanded$/,
  // It computes with int64 beyond 32 bits.
  /^unpack_uint32_axis_expanded$/,
  // It counts places past the padding, which ONNX Runtime does not.
  /^averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True$/,
];

/** Constants may be of types that inputs may not, so more pass. The manual gives the same counts. */
const COUNTS = {
  node: { fed: { passed: 1539, refused: 673 }, constant: { passed: 1566, refused: 646 } },
  runtime: { fed: { passed: 604, refused: 0 }, constant: { passed: 604, refused: 0 } },
};

/** ONNX asks for 1e-7, which is less than one rounding of a term of a sum that cancels. */
const LEAST_ERROR = 1e-6;
/** ONNX's reference rounds to f16 after each step, and a fused operation only once. */
const HALF = { atol: 1e-3, rtol: 2e-3 };

const toleranceOf = (each) => (_, type) => {
  if (!type.startsWith('float')) return () => Math.floor(each.atol);
  if (type === 'float16') return (value) => Math.max(each.atol, HALF.atol) + HALF.rtol * Math.abs(value);
  // A case that allows no absolute error is about small values.
  return (value) => (each.atol && Math.max(each.atol, LEAST_ERROR)) + each.rtol * Math.abs(value);
};

const isListed = (name) => LISTED.some((pattern) => pattern.test(name));

const isRefusal = ({ code, missing, message }) =>
  code === 'unavailable' && missing?.length > 0 && missing.every((what) => message.includes(what));

/** Gives 'passed' or 'refused', or throws. */
async function outcomeOf(each, way) {
  const bytes = bytesOf(way === 'fed' ? each.model : each.constantModel);
  const session = await open(bytes).catch((error) => (isRefusal(error) ? undefined : Promise.reject(error)));
  if (!session) return 'refused';
  const outputs = await session.run(way === 'fed' ? tensorsOf(each.inputs) : {}).finally(() => session.release());
  assertOutputs(outputs, each.outputs, toleranceOf(each));
  return 'passed';
}

const only = process.env.WEBGEMM_ONLY;
const tested = new Set();

for (const kind of Object.keys(COUNTS)) {
  const cases = casesOf(kind).filter(({ name }) => !isListed(name) && new RegExp(only ?? '').test(name));
  for (const [way, expected] of Object.entries(COUNTS[kind])) {
    test(`${kind} cases, with ${way} inputs`, async (t) => {
      const [counts, failures] = [{ passed: 0, refused: 0 }, []];
      for (const each of cases) {
        try {
          const outcome = await outcomeOf(each, way);
          counts[outcome]++;
          if (outcome === 'passed') for (const operator of each.operators) tested.add(operator);
        } catch (error) {
          failures.push(`${each.name}: ${error.message.split('\n')[0]}`);
        }
      }
      t.diagnostic(`${counts.passed} passed, ${counts.refused} refused and ${failures.length} failed`);
      assert.ok(failures.length === 0, failures.join('\n'));
      assert.equal(ctx.memory().tensors, 0);
      if (!only) assert.deepEqual(counts, expected);
    });
  }
}

const manual = readFileSync(new URL('../../../docs/onnx-operators.md', import.meta.url), 'utf8');

test('each operator in the manual is in a case that passes, or in others.test.js', { skip: Boolean(only) }, () => {
  const others = readFileSync(new URL('others.test.js', import.meta.url), 'utf8');
  const rows = manual.match(/(?<=\| Group \| Operators \|\n.*\n)(\|.*\n)+/)[0].split('\n');
  const names = rows.flatMap((row) => {
    const domain = row.startsWith('| ONNX Runtime') ? 'com.microsoft.' : '';
    return Array.from(row.matchAll(/`(\w+)`/g), ([, name]) => domain + name);
  });
  const untested = names.filter((name) => !tested.has(name) && !others.includes(`'${name}'`));
  assert.deepEqual(untested, []);
});

test('the manual gives the counts', () => {
  const listed = casesOf('node').filter(({ name }) => isListed(name)).length;
  const row = ({ passed, refused }) => `| ${passed.toLocaleString('en')} | ${refused} | ${listed} |`;
  for (const text of [row(COUNTS.node.fed), row(COUNTS.node.constant), `${COUNTS.runtime.fed.passed} cases`]) {
    assert.ok(manual.includes(text), `it lacks ${text}`);
  }
});
