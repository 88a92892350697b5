// onnxruntime-web's InferenceSession.
import type { InferenceSession as Ort, Tensor } from 'onnxruntime-common';
import { type Context, WebGemmError } from 'webgemm';
import { bytesOf } from '../arrays.js';
import * as check from '../check.js';
import { checkSource } from '../sources/sources.js';
import type { Source } from '../sources/types.js';
import { sharedContext } from './contexts.js';
import { readModel } from './file/model.js';
import { buildModel, type Port } from './graph/build.js';
import { compile } from './graph/compile.js';
import { Resources } from './graph/resources.js';
import { checkRunOptions, type Location, readOptions, type Settings } from './options.js';
import type { Pipeline } from './run/pipeline.js';
import { deviceTensorOf, fill, hostTensorOf, valueOf } from './tensors.js';
import { disposeAll, type Value } from './values/value.js';

/** The types that onnxruntime-web's tensors may have in a GPU buffer. */
const RESIDENT_TYPES = ['float32', 'float16', 'int32', 'int64', 'uint32', 'uint8', 'bool'];

const metadataOf = ({ name, type, shape = [] }: Port): Ort.ValueMetadata => ({ name, isTensor: true, type, shape });

function withExtents(port: Port, { freeDimensions }: Settings): Port {
  const shape = port.shape?.map((extent) =>
    typeof extent === 'string' ? (freeDimensions.get(extent) ?? extent) : extent,
  );
  return { ...port, shape };
}

/** Says where an output goes if the options do not. */
export type DefaultLocation = (output: string) => Location;

function residentOutputs(outputs: Port[], { locations }: Settings, fallback?: DefaultLocation): Set<string> {
  const names = outputs.map(({ name }) => name);
  for (const name of locations instanceof Map ? locations.keys() : []) {
    check.oneOf(...names)('an output that preferredOutputLocation names', name);
  }
  const locationOf = (name: string) => (locations instanceof Map ? locations.get(name) : locations) ?? fallback?.(name);
  const staying = outputs.filter(({ name }) => locationOf(name) === 'gpu-buffer');
  for (const { name, type } of staying)
    check.oneOf(...RESIDENT_TYPES)(`the type of '${name}', which is to stay on the GPU,`, type);
  return new Set(staying.map(({ name }) => name));
}

interface Model {
  ctx: Context;
  inputs: Port[];
  outputs: Port[];
  resident: Set<string>;
  pipeline: Pipeline;
  resources: Resources;
}

async function load(source: Source, settings: Settings, fallback?: DefaultLocation): Promise<Model> {
  const [file, ctx] = await Promise.all([
    readModel(source, settings.externalData),
    settings.context ?? sharedContext(settings.backends),
  ]);
  const resources = new Resources(ctx);
  try {
    const built = buildModel(file, resources);
    const [inputs, outputs] = [built.inputs, built.outputs].map((ports) =>
      ports.map((port) => withExtents(port, settings)),
    ) as [Port[], Port[]];
    const resident = residentOutputs(outputs, settings, fallback);
    const pipeline = await compile(built.graph, resources);
    resources.finish();
    return { ctx, inputs, outputs, resident, pipeline, resources };
  } catch (error) {
    resources.dispose();
    throw error;
  }
}

/** The source and the options, from any of `create`'s forms. */
export function createArguments(model: unknown, ...rest: unknown[]): [Source, unknown] {
  const source = checkSource('model', model);
  if (typeof rest[0] !== 'number') return [source, rest[0]];
  const bytes = bytesOf('model', source);
  const [offset, length = bytes.length - offset] = [rest[0], typeof rest[1] === 'number' ? rest[1] : undefined];
  if (![offset, length].every((n) => Number.isInteger(n) && n >= 0) || offset + length > bytes.length) {
    throw check.invalid('the range of bytes', [offset, length], `within the model's ${bytes.length}`);
  }
  return [bytes.subarray(offset, offset + length), rest.findLast((each) => typeof each === 'object')];
}

type Fetches = Map<string, Tensor | null>;

export class Session implements Ort {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly Ort.ValueMetadata[];
  readonly outputMetadata: readonly Ort.ValueMetadata[];
  #model: Model | undefined;
  /** Runs take turns, since they share recordings. */
  #lastRun: Promise<unknown> = Promise.resolve();

  private constructor(model: Model) {
    this.#model = model;
    [this.inputMetadata, this.outputMetadata] = [model.inputs.map(metadataOf), model.outputs.map(metadataOf)];
    this.inputNames = model.inputs.map(({ name }) => name);
    this.outputNames = model.outputs.map(({ name }) => name);
  }

  static async open(source: Source, settings: Settings, fallback?: DefaultLocation): Promise<Session> {
    return new Session(await load(source, settings, fallback));
  }

  static async create(model: unknown, ...rest: unknown[]): Promise<Session> {
    const [source, options] = createArguments(model, ...rest);
    return Session.open(source, readOptions(options));
  }

  /** The second argument of `run` is its fetches if it is a list or names an output, and else its options. */
  #fetchesOf(second: unknown, third: unknown): Fetches {
    const isFetches = Array.isArray(second) || this.outputNames.some((name) => Object.hasOwn(Object(second), name));
    checkRunOptions(isFetches ? third : second);
    if (!isFetches) return new Map(this.outputNames.map((name) => [name, null]));
    const entries = Array.isArray(second) ? second.map((name) => [name, null]) : Object.entries(second as object);
    if (entries.length === 0) throw check.invalid('fetches', second, 'a list of at least one output');
    return new Map(
      entries.map(([name, tensor]) => [check.oneOf(...this.outputNames)('a name in fetches', name), tensor]),
    );
  }

  #inputsOf({ ctx, inputs }: Model, feeds: unknown): Value[] {
    const given = check.record('feeds', feeds);
    const unknown = Object.keys(given).find((name) => !this.inputNames.includes(name));
    if (unknown !== undefined) check.oneOf(...this.inputNames)('a name in feeds', unknown);
    const values: Value[] = [];
    try {
      for (const port of inputs) values.push(valueOf(ctx, port, given[port.name]));
      return values;
    } catch (error) {
      disposeAll(values);
      throw error;
    }
  }

  async #resultsOf({ resident }: Model, outputs: Value[], fetches: Fetches): Promise<Ort.ReturnType> {
    const outputOf = (name: string) => outputs[this.outputNames.indexOf(name)]!;
    const stays = (name: string) => resident.has(name) && !fetches.get(name);
    const names = [...fetches.keys()];
    const read = (name: string) =>
      fetches.get(name) ? fill(name, fetches.get(name)!, outputOf(name)) : hostTensorOf(outputOf(name));
    const tensors = await Promise.all(names.map((name) => (stays(name) ? undefined : read(name))));
    return Object.fromEntries(names.map((name, i) => [name, tensors[i] ?? deviceTensorOf(outputOf(name).uploaded())]));
  }

  async run(
    feeds: Ort.FeedsType,
    second?: Ort.FetchesType | Ort.RunOptions,
    third?: Ort.RunOptions,
  ): Promise<Ort.ReturnType> {
    const model = this.#model;
    if (!model) throw new WebGemmError('disposed', 'the session was released');
    const [fetches, inputs] = [this.#fetchesOf(second, third), this.#inputsOf(model, feeds)];
    const running = this.#lastRun.then(() => model.pipeline.run(inputs)).finally(() => disposeAll(inputs));
    this.#lastRun = running.then(
      () => {},
      () => {},
    );
    const outputs = await running;
    return this.#resultsOf(model, outputs, fetches).finally(() => disposeAll(outputs));
  }

  /** Runs that have begun still finish. */
  async release(): Promise<void> {
    const model = this.#model;
    this.#model = undefined;
    await this.#lastRun;
    model?.resources.dispose();
  }

  startProfiling(): void {
    throw new WebGemmError('unavailable', 'sessions keep no profile; pass a context, and use its profile()');
  }

  endProfiling(): void {
    this.startProfiling();
  }
}
