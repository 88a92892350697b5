// Prints what a visitor downloads up to a first product, and fails if that is over its limit.
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';

const LIMITS = { wasm: 300_000, webgpu: 350_000 };

export function reportSizes(): void {
  const paths: [name: string, limit: number, scripts: string[]][] = [
    ['webgpu', LIMITS.webgpu, []],
    ['relaxed-threads', LIMITS.wasm, ['worker.js']],
    ['simd128-threads', LIMITS.wasm, ['worker.js']],
    ['relaxed', LIMITS.wasm, []],
    ['simd128', LIMITS.wasm, []],
    ['none', LIMITS.wasm, []],
  ];
  for (const [name, limit, scripts] of paths) {
    const files = ['index.js', `${name}.wasm`, ...scripts];
    const bytes = files.reduce((total, file) => total + gzipSync(readFileSync(`pkg/${file}`)).length, 0);
    console.error(`${name.padEnd(16)} ${(bytes / 1000).toFixed(0).padStart(4)} KB gzipped, of ${limit / 1000} allowed`);
    // Unminified shaders are for testing only.
    const isExempt = name === 'webgpu' && process.env.WEBGEMM_MINIFY === '0';
    if (bytes > limit && !isExempt) process.exitCode = 1;
  }
}
