// The suite in Firefox, on wasm and on software WebGPU.
import { testSuiteOn } from './suite-tests.js';

testSuiteOn(/^firefox/);
