// The text of the wasm loops that measure a core's multiply-add peak and its reading speed.
import { FMA_CHAINS, READ_STREAMS } from './wasm.ts';

const each = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => line(index)).join('\n');

const locals = (count: number) => each(count, (i) => `(local $v${i} v128)`);

/** Returning a sum of all the locals keeps the compiler from dropping any of them. */
const total = (count: number) => `
  ${each(count - 1, (i) => `(local.set $v0 (f32x4.add (local.get $v0) (local.get $v${i + 1})))`)}
  (f32x4.extract_lane 0 (local.get $v0))`;

const TEXT = `
(module
  (memory (export "memory") 1)

  (func (export "fma") (param $steps i32) (param $factor f32) (result f32)
    (local $x v128) ${locals(FMA_CHAINS)}
    (local.set $x (f32x4.splat (local.get $factor)))
    ${each(FMA_CHAINS, (i) => `(local.set $v${i} (f32x4.splat (f32.const ${i + 1})))`)}
    (loop $step
      ${each(FMA_CHAINS, (i) => `(local.set $v${i} (f32x4.relaxed_madd (local.get $x) (local.get $x) (local.get $v${i})))`)}
      (br_if $step (local.tee $steps (i32.sub (local.get $steps) (i32.const 1)))))
    ${total(FMA_CHAINS)})

  ;; Reads ${READ_STREAMS} adjoining stretches of $length bytes side by side, 64 bytes of each at a step.
  (func (export "read") (param $at i32) (param $length i32) (result f32)
    (local $end i32) (local $line i32) ${locals(4)}
    (local.set $end (i32.add (local.get $at) (local.get $length)))
    (loop $step
      (local.set $line (local.get $at))
      ${each(
        READ_STREAMS,
        () => `
        ${each(4, (i) => `(local.set $v${i} (v128.xor (local.get $v${i}) (v128.load offset=${16 * i} (local.get $line))))`)}
        (local.set $line (i32.add (local.get $line) (local.get $length)))`,
      )}
      (br_if $step (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 64))) (local.get $end))))
    ${total(4)}))`;

export async function assembleLoops(): Promise<Uint8Array> {
  // It takes a second or two to load, so only the runs that measure the machine do.
  const { default: binaryen } = await import('binaryen');
  const module = binaryen.parseText(TEXT);
  module.setFeatures(binaryen.Features.SIMD128 | binaryen.Features.RelaxedSIMD);
  return module.emitBinary();
}
