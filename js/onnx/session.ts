// onnxruntime-web's InferenceSession.
import type { InferenceSession as Ort } from 'onnxruntime-common';
import { WebGemmError } from 'webgemm';
import { readFetches } from './fetches.js';
import type { Port } from './graph/model.js';
import { load, type Model } from './load.js';
import { readArguments } from './options.js';
import { inputsOf } from './tensors/inputs.js';
import { resultsOf } from './tensors/outputs.js';
import { disposeAll, type Value } from './values/value.js';

const nameOf = ({ name }: Port): string => name;

const metadataOf = ({ name, type, shape = [] }: Port): Ort.ValueMetadata => ({
  name,
  isTensor: true,
  type,
  shape: [...shape],
});

const noProfile = () =>
  new WebGemmError('unavailable', 'sessions keep no profile; pass a context, and use its profile()');

export class Session implements Ort {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly Ort.ValueMetadata[];
  readonly outputMetadata: readonly Ort.ValueMetadata[];
  #model: Model | undefined;
  /** Settles when all that was asked for so far is done. It holds no result, and never rejects. */
  #idle: Promise<void> = Promise.resolve();

  static async create(...args: unknown[]): Promise<Session> {
    return new Session(await load(readArguments(args)));
  }

  constructor(model: Model) {
    this.#model = model;
    this.inputNames = model.inputs.map(nameOf);
    this.outputNames = model.outputs.map(nameOf);
    this.inputMetadata = model.inputs.map(metadataOf);
    this.outputMetadata = model.outputs.map(metadataOf);
  }

  /** The inputs are copied before this returns its promise. */
  async run(feeds: Ort.FeedsType, second?: unknown, third?: unknown): Promise<Ort.ReturnType> {
    const model = this.#model;
    if (!model) throw new WebGemmError('disposed', 'the session was released');
    const fetches = readFetches(model.outputs.map(nameOf), second, third);
    const inputs = inputsOf(model.ctx, model.inputs, feeds);
    let outputs: Value[] = [];
    try {
      outputs = await this.#inTurn(() => model.pipeline.run(inputs)).finally(() => disposeAll(inputs));
      return await resultsOf(model.outputs, outputs, fetches);
    } finally {
      disposeAll(outputs);
    }
  }

  /** Runs that have begun still finish, and outputs that stayed on the device live on. */
  async release(): Promise<void> {
    const model = this.#model;
    this.#model = undefined;
    await this.#inTurn(() => model?.resources.dispose());
  }

  startProfiling(): void {
    throw noProfile();
  }

  endProfiling(): void {
    throw noProfile();
  }

  /** Runs take turns, since they share recordings. */
  #inTurn<T>(work: () => T | Promise<T>): Promise<T> {
    const result = this.#idle.then(work);
    this.#idle = Promise.allSettled([result]).then(() => {});
    return result;
  }
}
