// A node of the file, as its operator sees it. An operator reads attributes, declares what it needs, and gives a kernel.
import type { Context } from 'webgemm';
import { show } from '../../check.js';
import type { AttributeProto, GraphProto, NodeProto, TensorProto } from '../file/proto.js';
import type { ElementType } from '../values/elements.js';
import type { Value } from '../values/value.js';
import type { Constant } from './constant.js';
import type { Resources } from './resources.js';
import type { HostRole, Kernel, Packing, Step, WaitingKernel } from './step.js';

export interface Operator {
  /** The least and the most inputs. */
  inputs: readonly [number, number];
  build(node: Node): Kernel | { waiting: WaitingKernel };
}

export const operator = (inputs: number | readonly [number, number], build: Operator['build']): Operator => ({
  inputs: typeof inputs === 'number' ? [inputs, inputs] : inputs,
  build,
});

/** A graph within a node. */
export interface Subgraph {
  outputTypes: ElementType[];
  /** `inputs` are its own, and `all` those of the node, to which what it takes from outside was added. */
  run(inputs: Value[], all: Value[]): Promise<Value[]>;
}

/** What a node needs of the graph around it. */
export interface Surroundings {
  ctx: Context;
  opset: number;
  typeOf(name: string): ElementType | undefined;
  /** Whether a value is sure not to be a constant. */
  varies(name: string): boolean;
  /** Each of these notes what it cannot run, and goes on with a stand-in. */
  typeOfCode(code: number): ElementType;
  constant(tensor: TensorProto): Value;
  subgraph(graph: GraphProto, inputTypes: ElementType[], node: Node): Subgraph;
  refuse(what: string): void;
  damaged(problem: string): Error;
}

/** What was packed, once the session is made. It stays undefined unless the inputs were constants that suit. */
export interface Packed<T> {
  value?: T;
}

/** The numbers of onnx.proto's AttributeType. */
const KINDS = { float: 1, int: 2, string: 3, tensor: 4, graph: 5, floats: 6, ints: 7, strings: 8 };
type Kind = keyof typeof KINDS;

export class Node {
  readonly inputs: string[];
  readonly outputs: string[];
  readonly ctx: Context;
  readonly opset: number;
  readonly packings: Packing[] = [];
  readonly #unread: Map<string, AttributeProto>;
  readonly #attributes: Record<string, unknown> = {};
  readonly #hostInputs: number[] = [];
  #hostRole: HostRole | undefined;
  #types: ElementType[];
  #isIdentity = false;

  constructor(
    readonly operator: string,
    readonly label: string,
    proto: NodeProto,
    private readonly around: Surroundings,
  ) {
    this.inputs = proto.inputs.slice(0, proto.inputs.findLastIndex(Boolean) + 1);
    this.outputs = proto.outputs;
    ({ ctx: this.ctx, opset: this.opset } = around);
    this.#unread = new Map(proto.attributes.map((attribute) => [attribute.name ?? '', attribute]));
    this.#types = [this.typeOf(0)];
  }

  has(place: number): boolean {
    return Boolean(this.inputs[place]);
  }

  typeOf(place: number): ElementType {
    return this.around.typeOf(this.inputs[place] ?? '') ?? 'float32';
  }

  /** Notes that something of this node cannot be run. `what` goes on from "with". */
  refuse(what: string): void {
    this.around.refuse(`${this.operator} with ${what}`);
  }

  damaged(problem: string): Error {
    return this.around.damaged(`${this.label} ${problem}`);
  }

  // Attributes. One that no operator reads is refused.

  #take(name: string, kind: Kind): AttributeProto | undefined {
    const attribute = this.#unread.get(name);
    this.#unread.delete(name);
    if (attribute?.type && attribute.type !== KINDS[kind]) throw this.damaged(`needs the attribute ${name} as ${kind}`);
    return attribute;
  }

  /** The step keeps what was read, so it must hold nothing of the file. */
  #read<T, D>(name: string, kind: Kind, pick: (attribute: AttributeProto) => T, fallback: D): T | D {
    const attribute = this.#take(name, kind);
    if (!(name in this.#attributes)) this.#attributes[name] = attribute ? pick(attribute) : fallback;
    return this.#attributes[name] as T | D;
  }

  required<T>(name: string, value: T | undefined): T {
    if (value === undefined) throw this.damaged(`lacks the attribute ${name}`);
    return value;
  }

  int<D extends number | undefined = undefined>(name: string, fallback?: D): number | D {
    return this.#read(name, 'int', ({ int = 0 }) => int, fallback as D);
  }

  requiredInt(name: string): number {
    return this.required(name, this.int(name));
  }

  flag(name: string, fallback = false): boolean {
    return this.int(name, Number(fallback)) !== 0;
  }

  float<D extends number | undefined = undefined>(name: string, fallback?: D): number | D {
    return this.#read(name, 'float', ({ float = 0 }) => float, fallback as D);
  }

  string<D extends string | undefined = undefined>(name: string, fallback?: D): string | D {
    return this.#read(name, 'string', ({ string = '' }) => string, fallback as D);
  }

  list<K extends 'ints' | 'floats' | 'strings'>(kind: K, name: string): AttributeProto[K] | undefined {
    return this.#read(name, kind, (attribute) => attribute[kind], undefined);
  }

  ints(name: string): number[] | undefined {
    return this.list('ints', name);
  }

  /** What `choices` has for a string attribute. The first is the default. */
  choice<const T>(name: string, choices: Record<string, T>): T {
    const first = Object.keys(choices)[0]!;
    const given = this.string(name, first);
    if (Object.hasOwn(choices, given)) return choices[given]!;
    this.refuse(`${name} = ${show(given)}`);
    return choices[first]!;
  }

  /** An attribute that names a type. 0 stands for none. */
  type(name: string): ElementType | undefined {
    const code = this.int(name, 0);
    return code ? this.around.typeOfCode(code) : undefined;
  }

  tensor(name: string): Value | undefined {
    return this.#read(name, 'tensor', ({ tensor }) => tensor && this.around.constant(tensor), undefined);
  }

  graph(name: string, inputTypes: ElementType[]): Subgraph {
    const graph = this.#take(name, 'graph')?.graph;
    return this.around.subgraph(this.required(name, graph), inputTypes, this);
  }

  /** Refuses an integer attribute with any but this value. */
  only(name: string, value: number): void {
    if (this.int(name, value) !== value) this.refuse(`${name} = ${this.int(name)}`);
  }

  /** For attributes that cannot change the result here. */
  ignore(...names: string[]): void {
    for (const name of names) this.#unread.delete(name);
  }

  /** Refuses these inputs, which are named by their places, if they are given. */
  without(names: Record<number, string>): void {
    for (const [place, name] of Object.entries(names)) if (this.has(Number(place))) this.refuse(`the input ${name}`);
  }

  /** Refuses weights, at these places, that come of the model's inputs. */
  needsConstantWeights(...places: number[]): void {
    if (places.some((place) => this.has(place) && this.around.varies(this.inputs[place]!)))
      this.refuse('weights that are not constants');
  }

  // Declarations.

  /** The type of each output. By default there is one, of the first input's type. */
  gives(...types: ElementType[]): void {
    this.#types = types;
  }

  /** Its one result is its first input, so the step can be dropped. */
  givesItsInput(): void {
    this.#isIdentity = true;
  }

  /** The kernel reads the elements of these inputs on the host. */
  needsOnHost(...places: number[]): void {
    this.#hostInputs.push(...places);
  }

  /** The kernel computes on the host if its inputs are there. */
  runsOnHost(role: HostRole): void {
    this.#hostRole = role;
  }

  /** Calls `pack` once, if those of these inputs that are given are all constants. The kernel then does without them. */
  packs<T>(
    places: number[],
    pack: (resources: Resources, ...constants: Constant[]) => Promise<T | undefined> | T | undefined,
  ): Packed<T> {
    const packed: Packed<T> = {};
    this.packings.push(async (constants, step, resources) => {
      if (places.some((place) => step.inputs[place] && !constants[place])) return [];
      packed.value = await pack(resources, ...places.map((place) => constants[place]!));
      return packed.value === undefined ? [] : places;
    });
    return packed;
  }

  toStep({ inputs: [least, most], build }: Operator): Step {
    const count = this.inputs.length;
    if (count < least || !this.inputs.slice(0, least).every(Boolean)) throw this.damaged(`needs ${least} inputs`);
    if (count > most) this.refuse(`${count} inputs`);
    const built = build(this);
    for (const name of this.#unread.keys()) this.refuse(`the attribute ${name}`);
    const extra = this.outputs.findIndex((name, i) => name && i >= this.#types.length);
    if (extra >= 0) this.refuse(`${extra + 1} outputs`);
    return {
      operator: this.#isIdentity ? 'Identity' : this.operator,
      label: this.label,
      inputs: this.inputs,
      outputs: this.outputs,
      types: this.#types,
      attributes: this.#attributes,
      hostInputs: this.#hostInputs,
      hostRole: this.#hostRole,
      packings: this.packings,
      waits: 'waiting' in built,
      kernel: 'waiting' in built ? built.waiting : built,
    };
  }
}
