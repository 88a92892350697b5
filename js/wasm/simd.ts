// Finds the best instruction set that this engine has.
import type { ContextOptions } from '../types.js';

export type Simd = NonNullable<ContextOptions['simd']>;

/** Whether the engine accepts a function that makes a vector and passes it through `instructions`. */
function accepts(...instructions: number[]): boolean {
  const body = [0, 0x41, 0, 0xfd, 0x0f, ...instructions, 0x0b];
  const [header, types, functions] = [
    [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    [1, 5, 1, 0x60, 0, 1, 0x7b],
    [3, 2, 1, 0],
  ];
  return WebAssembly.validate(
    Uint8Array.of(...header, ...types, ...functions, 10, body.length + 2, 1, body.length, ...body),
  );
}

export function pickSimd(wanted: Simd, notes: string[]): Simd {
  if (wanted === 'none') return wanted;
  if (!accepts()) {
    notes.push('This engine has no wasm SIMD, so the scalar module runs. Any current browser is several times faster.');
    return 'none';
  }
  // The instruction is i32x4.relaxed_trunc_f32x4_s.
  if (wanted === 'simd128' || accepts(0xfd, 0x81, 2)) return wanted;
  notes.push('This engine has no relaxed SIMD, so SIMD128 is used. Chrome 114, Firefox 146 and Node 22 have it.');
  return 'simd128';
}
