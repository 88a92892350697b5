// Passes each source of weights to its importer, and drives the import: at once, or in slices that let the page run.
import { bytesOf, type HostArray, typedArray } from './arrays.js';
import * as check from './check.js';
import { WebGemmError } from './error.js';
import { inSlices } from './platform.js';
import type { Runtime } from './runtime.js';
import { WeightsHandle } from './tensor.js';
import type { Weights } from './types.js';

const KEYS = {
  dense: ['layout', 'quantize'],
  int8: ['layout', 'scales', 'zeroPoints'],
  'matmul-nbits': ['bits', 'blockSize', 'scales', 'zeroPoints'],
  gguf: ['type', 'quantize'],
} as const;

const DEFAULT_BLOCK_SIZE = 32;
const MAX_SOURCES = 256;
const ggufType = check.oneOf(
  'F32',
  'F16',
  'BF16',
  'Q4_0',
  'Q4_1',
  'Q5_0',
  'Q5_1',
  'Q8_0',
  'Q2_K',
  'Q3_K',
  'Q4_K',
  'Q5_K',
  'Q6_K',
  'IQ4_NL',
  'IQ4_XS',
  'MXFP4',
);

function quantization(value: unknown): [bits: number | undefined, blockSize: number] {
  const { bits, blockSize = DEFAULT_BLOCK_SIZE } = check.options(value, ['bits', 'blockSize'], 'quantize');
  return [
    value === undefined ? undefined : check.integer('quantize.bits', bits),
    check.integer('quantize.blockSize', blockSize),
  ];
}

class Import {
  readonly #runtime: Runtime;
  readonly #id: number;
  /** The caller's arrays, which Rust reads at each step, with their lengths at the start. */
  readonly #arrays: { name: string; bytes: Uint8Array; length: number }[] = [];
  #shape: [k: number, n: number] = [0, 0];
  #isFinished = false;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#id = runtime.call('beginImport');
  }

  /** Checks a source, or a list of them. */
  add(sources: unknown): void {
    if (!Array.isArray(sources)) return this.#add(sources);
    if (sources.length === 0) throw check.invalid('source', sources, 'one source, or a list of some');
    if (sources.length > MAX_SOURCES) {
      throw new WebGemmError('too-large', `source has ${sources.length} items, over the limit of ${MAX_SOURCES}`);
    }
    for (const [index, source] of Array.from(sources).entries()) {
      try {
        this.#add(source);
      } catch (error) {
        if (!(error instanceof WebGemmError)) throw error;
        throw new WebGemmError(error.code, `in source[${index}], ${error.message}`);
      }
    }
  }

  #array = (name: string, value: unknown): HostArray => {
    // Where there is no Float16Array, its bits stand for it.
    const isHalves = ArrayBuffer.isView(value) && check.tagOf(value) === 'Uint16Array';
    const array = isHalves ? { bytes: bytesOf(name, value), element: 'f16' } : typedArray(name, value);
    this.#arrays.push({ name, bytes: array.bytes, length: array.bytes.length });
    return array;
  };

  #arrayOrNumber(name: string, value: unknown): [HostArray | undefined, number | undefined] {
    return typeof value === 'number'
      ? [undefined, check.finite(name, value)]
      : [check.optional(this.#array, name, value), undefined];
  }

  #add(source: unknown): void {
    const format = check.oneOf(
      'dense',
      'int8',
      'matmul-nbits',
      'gguf',
    )('format', check.record('source', source).format);
    const given = check.options(source, ['format', 'k', 'n', 'data', ...KEYS[format]], 'source');
    const [runtime, k, n] = [this.#runtime, check.integer('k', given.k), check.integer('n', given.n)];
    const common = [this.#id, k, n, this.#array('data', given.data)] as const;
    const layout = () => check.oneOf('kn', 'nk')('layout', given.layout);
    const zeros = () => this.#arrayOrNumber('zeroPoints', given.zeroPoints);
    const importers = {
      dense: () => runtime.call('addDense', ...common, layout(), ...quantization(given.quantize)),
      int8: () =>
        runtime.call('addInt8', ...common, layout(), ...this.#arrayOrNumber('scales', given.scales), ...zeros()),
      'matmul-nbits': () => {
        const [bits, blockSize] = [check.integer('bits', given.bits), check.integer('blockSize', given.blockSize)];
        runtime.call('addNbits', ...common, bits, blockSize, this.#array('scales', given.scales), ...zeros());
      },
      gguf: () => runtime.call('addGguf', ...common, ggufType('type', given.type), ...quantization(given.quantize)),
    };
    importers[format]();
    this.#shape = [k, this.#shape[1] + n];
  }

  /** Converts a little more, and gives whether any is left. */
  step(): boolean {
    const lost = this.#arrays.find(({ bytes, length }) => bytes.length !== length);
    if (lost) throw new WebGemmError('invalid-argument', `the buffer of ${lost.name} is detached, or has shrunk`);
    return this.#runtime.call('continueImport', this.#id);
  }

  finish(): Weights {
    this.#isFinished = true;
    return new WeightsHandle(this.#runtime, this.#id, ...this.#shape);
  }

  /** Frees all that an unfinished import holds. */
  close(): void {
    if (!this.#isFinished) this.#runtime.free(this.#id);
  }
}

export function importWeights(runtime: Runtime, sources: unknown): Weights {
  const work = new Import(runtime);
  try {
    work.add(sources);
    while (work.step());
    return work.finish();
  } finally {
    work.close();
  }
}

export async function loadWeights(runtime: Runtime, sources: unknown, options: unknown): Promise<Weights> {
  const signal = check.optional(check.signal, 'signal', check.options(options, ['signal']).signal);
  const work = new Import(runtime);
  try {
    work.add(sources);
    await inSlices(() => {
      signal?.throwIfAborted();
      return work.step();
    });
    runtime.check();
    return work.finish();
  } finally {
    work.close();
  }
}
