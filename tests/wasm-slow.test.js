// The suite on the other wasm modules in Chromium, and in Firefox.
import { testSuiteOn } from './suite-tests.js';

testSuiteOn('chromium-relaxed-2', 'chromium-simd128-1', 'chromium-simd128-2', 'chromium-scalar', 'firefox-wasm');
