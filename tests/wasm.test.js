// The suite on wasm, in Node, Chromium and Firefox.
import { testSuiteOn } from './suite-tests.js';

testSuiteOn('wasm');
