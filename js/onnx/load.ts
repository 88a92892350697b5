// From a model's source to a pipeline on a context. Start here to follow what `create` does.
import { type Context, WebGemmError } from 'webgemm';
import { oneOf } from '../check.js';
import { reasonOf } from '../platform.js';
import { failure } from '../sources/failure.js';
import { sharedContext } from './contexts.js';
import { externalTensorsOf, readExternalData } from './file/external.js';
import { type ModelFile, readModel } from './file/model.js';
import { compile } from './graph/compile.js';
import { buildModel, type Port } from './graph/model.js';
import { Resources } from './graph/resources.js';
import type { Settings } from './options.js';
import type { Pipeline } from './run/pipeline.js';

export interface Output extends Port {
  staysOnDevice: boolean;
}

export interface Model {
  ctx: Context;
  inputs: Port[];
  outputs: Output[];
  pipeline: Pipeline;
  resources: Resources;
}

/** Says which outputs stay on the device if the options do not. */
export type Placement = (output: Port) => boolean;

/** The types that onnxruntime-web's tensors may have in a GPU buffer. */
const residentType = oneOf('float32', 'float16', 'int32', 'int64', 'uint32', 'uint8', 'bool');

function withExtents(port: Port, { freeDimensions }: Settings): Port {
  const fixed = (extent: number | string) => freeDimensions.get(extent as string) ?? extent;
  return { ...port, shape: port.shape?.map(fixed) };
}

function placed(port: Port, settings: Settings, byDefault?: Placement): Output {
  const staysOnDevice = settings.staysOnDevice(port.name) ?? byDefault?.(port) ?? false;
  if (staysOnDevice) residentType(`the type of '${port.name}', which is to stay on the GPU,`, port.type);
  return { ...port, staysOnDevice };
}

/** It builds the model once without that data, which may be gigabytes, so as to refuse it before any is fetched. */
async function addExternalData(file: ModelFile, ctx: Context, { externalData }: Settings): Promise<void> {
  const byLocation = externalTensorsOf(file.graph);
  if (byLocation.size === 0) return;
  buildModel(file, new Resources(ctx));
  await readExternalData(file, byLocation, externalData);
}

export async function load(settings: Settings, byDefault?: Placement): Promise<Model> {
  const opening = settings.context ?? sharedContext(settings.backends);
  const [file, ctx] = await Promise.all([readModel(settings.source), opening]);
  const resources = new Resources(ctx);
  try {
    await addExternalData(file, ctx, settings);
    const built = buildModel(file, resources);
    const inputs = built.inputs.map((port) => withExtents(port, settings));
    const outputs = built.outputs.map((port) => placed(withExtents(port, settings), settings, byDefault));
    const pipeline = await compile(built.graph, resources);
    resources.finish();
    // This throws if the context has ended, which a model with nothing to upload has not noticed.
    ctx.scope(() => {});
    return { ctx, inputs, outputs, pipeline, resources };
  } catch (error) {
    resources.dispose();
    if (error instanceof WebGemmError) throw error;
    throw failure(file.file, `could not be compiled: ${reasonOf(error)}`, error);
  }
}
