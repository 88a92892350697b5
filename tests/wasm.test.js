// The suite on wasm: with threads in Node, and with relaxed SIMD in Chromium.
import { testSuiteOn } from './suite-tests.js';

testSuiteOn('node', 'chromium-relaxed-1');
