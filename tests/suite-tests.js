// Makes a test of the suite, through the built package, for each of some targets.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { describeFailure, runTarget } from './targets.js';

/** Dawn needs a real GPU and WebKit a display, so those targets are run by hand. */
export function testSuiteOn(...targets) {
  for (const target of targets) {
    test(`the suite passes on ${target}`, async (t) => {
      const results = [];
      await runTarget(target, undefined, (result) => void results.push(result));
      for (const note of results.flatMap((result) => result.notes)) t.diagnostic(note);
      const failed = results.filter((result) => result.failures.length > 0);
      assert.ok(results.length > 0, 'no case ran');
      assert.ok(failed.length === 0, failed.map((result) => describeFailure(result)).join('\n'));
    });
  }
}
