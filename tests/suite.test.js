// The whole suite, through the built package, on each host and back end that needs no real GPU and no WebKit.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { describeFailure, runTarget, TARGETS } from './targets.js';

for (const target of Object.keys(TARGETS).filter((name) => !/^(dawn|webkit)/.test(name))) {
  test(`the suite passes on ${target}`, async (t) => {
    const results = [];
    await runTarget(target, undefined, (result) => void results.push(result));
    for (const note of results.flatMap((result) => result.notes)) t.diagnostic(note);
    const failed = results.filter((result) => result.failures.length > 0);
    assert.ok(results.length > 0, 'no case ran');
    assert.ok(failed.length === 0, failed.map((result) => describeFailure(result)).join('\n'));
  });
}
