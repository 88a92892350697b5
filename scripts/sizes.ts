// Prints what a visitor downloads up to a first product, and what each front end adds. Fails if one is over its limit.
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';

const LIMITS = { wasm: 300_000, webgpu: 350_000, llm: 60_000, onnx: 80_000 };

const withCore = (module: string, ...scripts: string[]): string[] => ['index.js', `${module}.wasm`, ...scripts];

export function reportSizes(): void {
  const paths: [name: string, limit: number, files: string[]][] = [
    ['webgpu', LIMITS.webgpu, withCore('webgpu')],
    ['relaxed-threads', LIMITS.wasm, withCore('relaxed-threads', 'worker.js')],
    ['simd128-threads', LIMITS.wasm, withCore('simd128-threads', 'worker.js')],
    ['relaxed', LIMITS.wasm, withCore('relaxed')],
    ['simd128', LIMITS.wasm, withCore('simd128')],
    ['none', LIMITS.wasm, withCore('none')],
    ['webgemm/llm', LIMITS.llm, ['llm.js']],
    ['webgemm/onnx', LIMITS.onnx, ['onnx.js']],
  ];
  for (const [name, limit, files] of paths) {
    const bytes = files.reduce((total, file) => total + gzipSync(readFileSync(`pkg/${file}`)).length, 0);
    console.error(`${name.padEnd(16)} ${(bytes / 1000).toFixed(0).padStart(4)} KB gzipped, of ${limit / 1000} allowed`);
    // Unminified shaders are for testing only.
    const isExempt = name === 'webgpu' && process.env.WEBGEMM_MINIFY === '0';
    if (bytes > limit && !isExempt) process.exitCode = 1;
  }
}
