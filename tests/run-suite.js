// Runs the suite on one target: node --import tsx tests/run-suite.js TARGET [NAME_REGEX]
// The node and dawn targets need no tsx. Settings: WEBGEMM_CONFORMANCE (the folder of conformance cases),
// WEBGEMM_THOROUGH=1, WEBGEMM_FUZZ_ROUNDS, and WEBGEMM_VERBOSE=1 to list every case and every failure.
import { LEFT_OUT } from './conformance.js';
import { describeFailure, runTarget, TARGETS } from './targets.js';

const [target, filter] = process.argv.slice(2);
if (!Object.hasOwn(TARGETS, target)) {
  console.error(`Usage: run-suite.js TARGET [NAME_REGEX]\nTargets: ${Object.keys(TARGETS).join(', ')}`);
  process.exit(2);
}

const verbose = process.env.WEBGEMM_VERBOSE === '1';
const seconds = (ms) => `${(ms / 1000).toFixed(1).padStart(6)} s`;
const results = [];
try {
  await runTarget(target, filter, (result) => {
    results.push(result);
    if (verbose) console.log(`${seconds(result.ms)}  ${result.name}`);
    for (const note of result.notes) console.log(note);
    if (result.failures.length > 0) console.log(describeFailure(result, verbose ? Infinity : undefined));
  });
} catch (error) {
  console.log(`FAIL the run stopped after ${results.at(-1)?.name ?? 'no case'}:`, error);
  results.push({ group: 'stopped', ms: 0, checks: 0, failures: [error] });
}

for (const group of new Set(results.map((result) => result.group))) {
  const own = results.filter((result) => result.group === group);
  const total = (key) => own.reduce((sum, result) => sum + result[key], 0);
  console.log(`${seconds(total('ms'))}  ${group}: ${own.length} cases, ${total('checks')} checks`);
}
if (LEFT_OUT) console.log(LEFT_OUT);
const failed = results.filter((result) => result.failures.length > 0).length;
// Dawn keeps the event loop alive, so leave once the last line is out.
process.stdout.write(`${results.length - failed} passed, ${failed} failed\n`, () =>
  process.exit(failed > 0 || results.length === 0 ? 1 : 0),
);
