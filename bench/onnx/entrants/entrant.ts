// The ways to run a real model that `--onnx` times.
import type { Backend, Environment } from '../../libraries/library.ts';
import type { Call } from '../calls.ts';
import type { RealModel } from '../catalog.ts';
import type { Inputs } from '../inputs.ts';

export const ENTRANT_TITLES = {
  webgemm: 'webgemm',
  onnxruntime: 'onnxruntime-web',
  'onnxruntime-capture': 'With graph capture',
  example: 'Hand-written',
};
export type EntrantName = keyof typeof ENTRANT_TITLES;

/** The better of these is the peer. */
export const PEER_SETTINGS: EntrantName[] = ['onnxruntime', 'onnxruntime-capture'];

/** Files in the folder of the models. */
export const GRAPH_FILE = 'onnx/model.onnx';
export const WEIGHTS_FILE = 'onnx/model.safetensors';

export type Open = (
  environment: Environment,
  task: { model: RealModel; inputs: Inputs; name: EntrantName },
) => Promise<{ call: Call; description: string }>;

export function entrantsOf({ extents, handWritten }: RealModel, backend: Backend, withPeer: boolean): EntrantName[] {
  const takesPart: Record<EntrantName, unknown> = {
    webgemm: true,
    onnxruntime: withPeer,
    // A captured graph has one shape.
    'onnxruntime-capture': withPeer && backend === 'webgpu' && extents,
    example: handWritten,
  };
  return (Object.keys(takesPart) as EntrantName[]).filter((name) => takesPart[name]);
}
