// All the sample models, on the target that WEBGEMM_TARGET names.
import { testSamples } from './samples.js';

testSamples();
