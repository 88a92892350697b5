// The suite on wasm, in Node and Chromium.
import { testSuiteOn } from './suite-tests.js';

testSuiteOn(/^(node|chromium-(?!gpu))/);
