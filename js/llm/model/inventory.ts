// The tensors that a description calls for, under GGUF's names, and the check of a file's table against them.
import { show } from '../../check.js';
import { failure } from '../../sources/failure.js';
import { WEIGHT_TYPES } from '../files/gguf-types.js';
import { labelOf } from '../files/tensors.js';
import type { TensorInfo } from '../types.js';
import type { Description } from './description.js';

const FLOAT_TYPES = ['F32', 'F16', 'BF16'];

/** One matrix or vector of the loaded model. */
interface Slot {
  name: string;
  isRequired: boolean;
  /** The ways in which files store it. Each is a list of tensors, which are joined along their first axis. */
  forms: { name: string; shape: number[] }[][];
}

/** Where a file's tensor goes: it is number `index` of the `count` that make the slot. */
export interface Place {
  slot: string;
  index: number;
  count: number;
  shape: number[];
}

const single = (name: string, shape: number[], isRequired = true): Slot => ({
  name,
  isRequired,
  forms: [[{ name, shape }]],
});

/** The matrix and the bias of a linear layer. Each of its `forms` gives the outputs of each stored part. */
function linear(name: string, inputs: number, forms: Record<string, number>[], needsBias = false): Slot[] {
  const slot = (suffix: string, isRequired: boolean, ...inner: number[]): Slot => ({
    name: name + suffix,
    isRequired,
    forms: forms.map((parts) =>
      Object.entries(parts).map(([part, outputs]) => ({ name: part + suffix, shape: [outputs, ...inner] })),
    ),
  });
  return [slot('.weight', true, inputs), slot('.bias', needsBias)];
}

function layerSlots(model: Description, layer: number): Slot[] {
  const { width, feedForward, headSize } = model;
  const [queries, keys] = [model.heads * headSize, model.kvHeads * headSize];
  const at = (name: string) => `blk.${layer}.${name}`;
  const norms = (size: number, ...names: string[]) => names.map((name) => single(at(`${name}.weight`), [size]));
  const qkv = [
    { [at('attn_q')]: queries, [at('attn_k')]: keys, [at('attn_v')]: keys },
    { [at('attn_qkv')]: queries + 2 * keys },
  ];
  const gateUp = model.hasFusedGate
    ? { [at('ffn_up')]: 2 * feedForward }
    : { [at('ffn_gate')]: feedForward, [at('ffn_up')]: feedForward };
  return [
    ...norms(width, 'attn_norm', 'ffn_norm'),
    ...(model.hasHeadNorms ? norms(headSize, 'attn_q_norm', 'attn_k_norm') : []),
    ...(model.hasPostNorms ? norms(width, 'post_attention_norm', 'post_ffw_norm') : []),
    ...linear(at('attn_qkv'), width, qkv, model.needsQkvBias),
    ...linear(at('attn_output'), queries, [{ [at('attn_output')]: width }]),
    ...linear(at('ffn_gate_up'), width, [gateUp]),
    ...linear(at('ffn_down'), feedForward, [{ [at('ffn_down')]: width }]),
  ];
}

function slotsOf(model: Description): Slot[] {
  const table = [model.vocabularySize, model.width];
  const factors = ['rope_freqs', 'rope_factors_short', 'rope_factors_long'];
  return [
    single('token_embd.weight', table),
    single('output_norm.weight', [model.width]),
    single('output.weight', table, model.tying === 'untied'),
    single('output.bias', [model.vocabularySize], false),
    ...factors.map((name) => single(`${name}.weight`, [model.rotation.size / 2], false)),
    ...Array.from({ length: model.layers }, (_, layer) => layerSlots(model, layer)).flat(),
  ];
}

/** How a kind of file names its tensors. */
export interface Naming {
  /** GGUF's name for a stored tensor, or undefined for one that a text model has no use for. */
  toGguf(name: string): string | undefined;
  /** The other way, for errors. */
  fromGguf(name: string): string;
}

export class Inventory {
  readonly #model: Description;
  readonly #naming: Naming;
  readonly #slots: Slot[];
  readonly #expected = new Map<string, Place>();
  readonly #seen = new Set<string>();
  /** For each slot that has had a tensor, how many make it. */
  readonly #counts = new Map<string, number>();

  constructor(model: Description, naming: Naming) {
    this.#model = model;
    this.#naming = naming;
    this.#slots = slotsOf(model);
    for (const { name: slot, forms } of this.#slots) {
      for (const parts of forms) {
        for (const [index, { name, shape }] of parts.entries()) {
          this.#expected.set(name, { slot, index, count: parts.length, shape });
        }
      }
    }
  }

  /** Checks a file's table, and gives the place of each tensor that is to be read, by its name there. */
  admit(file: string, tensors: readonly TensorInfo[]): Map<string, Place> {
    const places = new Map<string, Place>();
    const names = tensors.map(({ name }) => this.#naming.toGguf(name));
    for (const [i, name] of (this.#model.tying === 'tied' ? this.#withOneTable(names) : names).entries()) {
      if (name !== undefined) places.set(tensors[i]!.name, this.#place(file, tensors[i]!, name));
    }
    return places;
  }

  /** A tied model may store its table under either name, or both. The first file that has it gives it. */
  #withOneTable(names: (string | undefined)[]): (string | undefined)[] {
    const aliases = ['token_embd.weight', 'output.weight'];
    const chosen = this.#seen.has(aliases[0]!) ? undefined : aliases.find((alias) => names.includes(alias));
    return names.map((name) => {
      if (name === undefined || !aliases.includes(name)) return name;
      return name === chosen ? aliases[0] : undefined;
    });
  }

  #place(file: string, { name: stored, type, shape }: TensorInfo, name: string): Place {
    const what = labelOf(stored);
    const expected = this.#expected.get(name);
    if (!expected) throw failure(file, `has ${what}, which this ${this.#model.architecture} model has no place for`);
    if (this.#seen.has(name) || (this.#counts.get(expected.slot) ?? expected.count) !== expected.count) {
      throw failure(file, `has ${what}, whose values another tensor already gave`);
    }
    // GGUF may pad a shape with ones.
    if (shape.join().replace(/^(1,)+/, '') !== expected.shape.join().replace(/^(1,)+/, '')) {
      throw failure(file, `gives ${what} the shape ${show(shape)}, but its settings call for ${show(expected.shape)}`);
    }
    const types = expected.shape.length === 1 ? FLOAT_TYPES : WEIGHT_TYPES;
    if (!types.includes(type)) {
      throw failure(file, `gives ${what} the type ${type}, but the supported ones are ${types.join(', ')}`);
    }
    this.#seen.add(name);
    this.#counts.set(expected.slot, expected.count);
    return expected;
  }

  /** Refuses a model that lacks a tensor, once the tables of all its files were admitted. */
  checkComplete(model: string): void {
    for (const { name, isRequired, forms } of this.#slots) {
      const begun = forms.find((parts) => parts.length === this.#counts.get(name));
      const missing = (begun ?? (isRequired ? forms[0]! : [])).find((part) => !this.#seen.has(part.name));
      if (missing) throw failure(model, `lacks ${labelOf(this.#naming.fromGguf(missing.name))}`);
    }
  }
}
