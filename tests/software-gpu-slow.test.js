// The rest of the suite on software WebGPU, in Chromium and Firefox.
import { testSuiteOn } from './suite-tests.js';

testSuiteOn('chromium-gpu', 'chromium-gpu-baseline', 'firefox-gpu');
