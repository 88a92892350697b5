// Runs a real model through `webgemm/onnx` and through native ONNX Runtime, on the same inputs.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import native from 'onnxruntime-node';
import * as ours from 'webgemm/onnx';
import { comparable, worstError } from '../../../bench/onnx/agreement.ts';
import { callOf, checkedCalls, residentCaches } from '../../../bench/onnx/calls.ts';
import { EXPORTED, graphFile } from '../../../bench/onnx/files.ts';

async function outputsOf(runtime, file, model, options) {
  const session = await runtime.InferenceSession.create(file, options);
  try {
    const call = callOf(runtime, session, model, model.inputs());
    const outputs = [];
    for (let i = 0; i < checkedCalls(model); i++) outputs.push(...(await call()));
    return outputs.map((output) => comparable(model, output));
  } finally {
    await session.release();
  }
}

/** Without this, its 8-bit products saturate on an x86 that lacks VNNI. */
const EXACT_INTEGERS = { session: { x64quantprecision: '1' } };

/** `model` is one of bench/onnx/catalog.ts. The error is in the terms of its `bound`. */
export async function errorAgainstNative(context, model, exported = EXPORTED) {
  const scratch = await mkdtemp(join(tmpdir(), 'webgemm-real-'));
  try {
    const file = await graphFile(model, exported, scratch);
    const settings = { intraOpNumThreads: 1, logSeverityLevel: 3, extra: EXACT_INTEGERS };
    const expected = await outputsOf(native, file, model, settings);
    return worstError(await outputsOf(ours, file, model, { context, ...residentCaches(model) }), expected);
  } finally {
    await rm(scratch, { recursive: true });
  }
}
