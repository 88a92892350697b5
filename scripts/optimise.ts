// Optimises a wasm module with Binaryen, which is wasm-opt as a library: optimise.ts INPUT OUTPUT size|speed
// WEBGEMM_NAMES=1 keeps names, for profiles.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import binaryen from 'binaryen';

const PIN = 'pin_vector';

/** The names of the functions that `V::pinned` calls. */
function pinFunctions(module: binaryen.Module): string[] {
  const name = (_: unknown, index: number) => binaryen.getFunctionInfo(module.getFunctionByIndex(index)).name;
  return Array.from({ length: module.getNumFunctions() }, name).filter((one) => one.includes(PIN));
}

/** Removes the calls that `V::pinned` makes, which have kept the kernels' instructions in order until now. */
function dropPins(text: string, pins: string[]): string {
  assert.equal(pins.length, 1, `A SIMD module must have one function named ${PIN}.`);
  // The text format quotes a name that has special characters.
  return text.replaceAll(`(call $"${pins[0]}"\n`, '(drop\n').replaceAll(`(call $${pins[0]}\n`, '(drop\n');
}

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
  assert(offsets.size > 0, 'A module with threads must have an atomic wait.');
  assert(!calls.includes('(memory.atomic.wait'), 'An atomic wait has an unknown form.');
  const wrapper = (offset: string) => `(func $wait_at_${offset} (param i32 i32 i64) (result i32)
    (memory.atomic.wait32 offset=${offset} (local.get 0) (local.get 1) (local.get 2)))`;
  return `${calls.slice(0, calls.lastIndexOf(')'))}${[...offsets].map(wrapper).join('\n')})`;
}

/**
 * Where it may use relaxed SIMD, LLVM emits relaxed_min and relaxed_max for pmin and pmax, though they are free to drop
 * a NaN. The source never asks for the relaxed ones.
 */
function restorePseudoExtremes(text: string): string {
  const restored = text.replaceAll(/\(f32x4\.relaxed_(min|max)\b/g, '(f32x4.p$1');
  assert(restored !== text, 'LLVM emitted no relaxed minimum or maximum, so this step may be obsolete.');
  assert(!/\.relaxed_(min|max)\b/.test(restored), 'A relaxed minimum or maximum has an unknown form.');
  return restored;
}

/** Binaryen's library cannot search for an instruction, so they are replaced in its text format, and parsed again. */
function replaceInstructions(module: binaryen.Module): binaryen.Module {
  const features = module.getFeatures();
  let text = module.emitText();
  if (features & binaryen.Features.SIMD128) text = dropPins(text, pinFunctions(module));
  if (features & binaryen.Features.RelaxedSIMD) text = restorePseudoExtremes(text);
  if (features & binaryen.Features.Atomics) text = isolateWaits(text);
  const replaced = binaryen.parseText(text);
  replaced.setFeatures(features);
  replaced.runPasses(['vacuum', 'remove-unused-module-elements']);
  assert.equal(pinFunctions(replaced).length, 0, `Some calls of ${PIN} remain.`);
  return replaced;
}

function optimise(bytes: Uint8Array, goal: string): Uint8Array {
  binaryen.setOptimizeLevel(goal === 'size' ? 2 : 3);
  binaryen.setShrinkLevel(goal === 'size' ? 2 : 0);
  binaryen.setDebugInfo(Boolean(process.env.WEBGEMM_NAMES));
  // Kernels must stay functions of their own, since V8 optimises a function only between calls.
  binaryen.setOneCallerInlineMaxSize(goal === 'size' ? -1 : 20);
  let module = binaryen.readBinary(bytes);
  binaryen.setPassArgument('no-inline', `*${PIN}*`);
  module.runPasses(['no-inline']);
  module.optimize();
  if (goal === 'speed') module = replaceInstructions(module);
  // Functions that are alike have names that are alike, and gzip finds what they share only if they lie close.
  module.runPasses(['reorder-functions-by-name']);
  if (!module.validate()) throw new Error('Binaryen made an invalid module.');
  return module.emitBinary();
}

const [input, output, goal] = process.argv.slice(2) as [string, string, string];
writeFileSync(output, optimise(readFileSync(input), goal));
