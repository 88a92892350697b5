// Some of the sample models on Dawn's software WebGPU, where most of the time goes on compiling shaders.
// For the rest, set WEBGEMM_ONLY to a pattern, such as '.' for all.
import { softwareVulkan } from '../hosts/hosts.js';

Object.assign(process.env, softwareVulkan(), { WEBGEMM_TARGET: 'dawn' });
// Only now, since it opens its context as it loads.
const { testSamples } = await import('./samples.js');

testSamples(/^(bert-fused|resnet|vad)\.onnx/);
