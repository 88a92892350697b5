// ctx.compile: checks a call's inputs, and finds the recording for them or makes it.
import { CacheHandle } from './cache.js';
import { callable, invalid } from './check.js';
import { WebGemmError } from './error.js';
import { DISPOSE, Handle } from './handle.js';
import { type Input, type InputList, record, type Recording } from './recording.js';
import type { Runtime } from './runtime.js';
import { TensorHandle } from './tensor.js';
import type { Compiled } from './types.js';

const MAX_RECORDINGS = 32;
const MAX_INPUTS = 4096;

/** For each argument, the length of its list, or `SINGLE` for a tensor by itself. */
type Grouping = number[];
const SINGLE = -1;

interface Inputs extends InputList {
  grouping: Grouping;
  /** The grouping, and which inputs are caches. Rust tells recordings apart by the rest. */
  key: string;
}

function readInputs(runtime: Runtime, args: readonly unknown[]): Inputs {
  const grouping = args.map((arg) => (Array.isArray(arg) ? arg.length : SINGLE));
  const count = grouping.reduce((total, length) => total + Math.abs(length), 0);
  if (count > MAX_INPUTS)
    throw new WebGemmError('too-large', `inputs has ${count} tensors, over the limit of ${MAX_INPUTS}`);

  // All are read before any id is taken, since a list's getter may dispose of a tensor.
  const named: [name: string, value: unknown][] = [];
  for (const [i, length] of grouping.entries()) {
    if (length === SINGLE) named.push([`inputs[${i}]`, args[i]]);
    for (let j = 0; j < length; j++) named.push([`inputs[${i}][${j}]`, (args[i] as unknown[])[j]]);
  }
  const handles = named.map(([name, value]) => {
    if (Handle.is(value) && (value instanceof TensorHandle || value instanceof CacheHandle)) return value;
    throw invalid(name, value, 'a Tensor; a compiled function takes only tensors, caches and arrays of them');
  });
  const ids = Uint32Array.from(handles, (handle, i) => Handle.idOf(handle, runtime, named[i]![0]));
  const key = `${grouping.join()} ${handles.map((handle) => Number(handle instanceof CacheHandle)).join('')}`;
  return { ids, handles, grouping, key };
}

/** Puts handles in lists as a call's inputs were. */
function regroup(handles: readonly Input[], grouping: Grouping): unknown[] {
  const left = [...handles];
  return grouping.map((length) => (length === SINGLE ? left.shift() : left.splice(0, length)));
}

/** The recordings of one function. */
class Recordings {
  /** The most recently used is first. */
  readonly #entries: { key: string; recording: Recording }[] = [];

  find({ ids, key }: Inputs): Recording | undefined {
    const at = this.#entries.findIndex((entry) => entry.key === key && entry.recording.accepts(ids));
    if (at < 0) return undefined;
    if (at > 0) this.#entries.unshift(...this.#entries.splice(at, 1));
    return this.#entries[0]!.recording;
  }

  add({ key }: Inputs, recording: Recording): void {
    this.#entries.unshift({ key, recording });
    if (this.#entries.length > MAX_RECORDINGS) this.#entries.pop()!.recording.free();
  }

  clear(): void {
    for (const { recording } of this.#entries.splice(0)) recording.free();
  }
}

const forgotten = new FinalizationRegistry<Recordings>((recordings) => recordings.clear());

export function compile(runtime: Runtime, given: unknown): Compiled<readonly unknown[], unknown> {
  const body = callable('body', given);
  runtime.check();
  const recordings = new Recordings();
  const bodyThatMadeIt = runtime.body;
  let isDisposed = false;

  function withRecording<T>(args: readonly unknown[], use: (recording: Recording, inputs: Inputs) => T): T {
    runtime.check();
    const inputs = readInputs(runtime, args);
    if (isDisposed) throw new WebGemmError('disposed', 'the compiled function was disposed');
    const known = recordings.find(inputs);
    if (known) return use(known, inputs);

    const recording = record(runtime, inputs, (standIns) => body(...regroup(standIns, inputs.grouping)));
    const { isReusable } = recording;
    if (isReusable) recordings.add(inputs, recording);
    try {
      return use(recording, inputs);
    } finally {
      if (!isReusable) recording.free();
    }
  }

  const prepareAsync = async (args: readonly unknown[]) =>
    withRecording(args, (recording, { ids }) => recording.prepare(ids));

  function prepare(...args: readonly unknown[]): Promise<void> {
    runtime.refuseInBody('prepare()');
    return prepareAsync(args);
  }

  function dispose(): void {
    if (!isDisposed && runtime.body !== bodyThatMadeIt)
      runtime.refuseInBody('dispose() of a compiled function from outside');
    isDisposed = true;
    recordings.clear();
  }

  const compiled = (...args: readonly unknown[]) =>
    withRecording(args, (recording, inputs) => recording.replay(inputs));
  forgotten.register(compiled, recordings);
  return Object.assign(compiled, { prepare, dispose, [DISPOSE]: dispose });
}
