// Optimises a wasm module with Binaryen, which is wasm-opt as a library: optimise.ts INPUT OUTPUT size|speed
// WEBGEMM_NAMES=1 keeps names, for profiles.
import { readFileSync, writeFileSync } from 'node:fs';
import binaryen from 'binaryen';

/**
 * Moves each atomic wait into a function of its own. Node 20's baseline compiler corrupts locals that are live across
 * one, which hangs or traps a worker.
 */
function isolateWaits(text: string): string {
  const offsets = new Set<string>();
  const calls = text.replaceAll(/\(memory\.atomic\.wait32(?: offset=(\d+))?/g, (_, offset: string = '0') => {
    offsets.add(offset);
    return `(call $wait_at_${offset}`;
  });
  const wrapper = (offset: string) => `(func $wait_at_${offset} (param i32 i32 i64) (result i32)
    (memory.atomic.wait32 offset=${offset} (local.get 0) (local.get 1) (local.get 2)))`;
  return `${calls.slice(0, calls.lastIndexOf(')'))}${[...offsets].map(wrapper).join('\n')})`;
}

/** Removes the calls that `V::pinned` makes, which have kept the kernels' instructions in order until now. */
const dropPins = (text: string): string => text.replaceAll(/\(call \$\S*pin_vector\S*/g, '(drop');

/**
 * Where it may use relaxed SIMD, LLVM emits relaxed_min and relaxed_max for pmin and pmax, though they are free to drop
 * a NaN. The source never asks for the relaxed ones.
 */
const restorePseudoExtremes = (text: string): string => text.replaceAll(/(f32x4\.)relaxed_(min|max)\b/g, '$1p$2');

function optimise(bytes: Uint8Array, goal: string): Uint8Array {
  binaryen.setOptimizeLevel(goal === 'size' ? 2 : 3);
  binaryen.setShrinkLevel(goal === 'size' ? 2 : 0);
  binaryen.setDebugInfo(Boolean(process.env.WEBGEMM_NAMES));
  // Kernels must stay functions of their own, since V8 optimises a function only between calls.
  binaryen.setOneCallerInlineMaxSize(goal === 'size' ? -1 : 20);
  let module = binaryen.readBinary(bytes);
  binaryen.setPassArgument('no-inline', '*pin_vector*');
  module.runPasses(['no-inline']);
  module.optimize();
  if (goal === 'speed') {
    const features = module.getFeatures();
    module = binaryen.parseText(isolateWaits(restorePseudoExtremes(dropPins(module.emitText()))));
    module.setFeatures(features);
    module.runPasses(['vacuum', 'remove-unused-module-elements']);
  }
  if (!module.validate()) throw new Error('Binaryen made an invalid module.');
  return module.emitBinary();
}

const [input, output, goal] = process.argv.slice(2) as [string, string, string];
writeFileSync(output, optimise(readFileSync(input), goal));
