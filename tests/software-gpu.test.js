// The suite's field cases on software WebGPU, in Chromium.
import { testSuiteOn } from './suite-tests.js';

testSuiteOn('chromium-gpu-field');
