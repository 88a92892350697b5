// The suite on software WebGPU, in Chromium and Firefox.
import { testSuiteOn } from './suite-tests.js';

testSuiteOn('webgpu');
