// Replaces each call of one of the model's own functions by that function's body, within the limits on size.
import { limited } from '../../sources/failure.js';
import { LIMITS } from './limits.js';
import {
  type AttributeProto,
  domainOf,
  type FunctionProto,
  type GraphProto,
  nameOfValue,
  type NodeProto,
  type TensorProto,
} from './proto.js';

/** What the names and attributes in a function's body stand for. */
interface Call {
  rename(name: string): string;
  attribute(name: string): AttributeProto | undefined;
}

const TOP_LEVEL: Call = { rename: (name) => name, attribute: () => undefined };

/** What an entry costs beyond its characters or numbers, so that empty ones count too. */
const ENTRY_SIZE = 32;
/** Of raw bytes, only those of a small tensor are decoded. */
const DECODED_BYTES = 8192;

const keyOf = (domain: string, name = '', overload = '') => `${domain}:${name}:${overload}`;

const sizeOfTensor = ({ dims, integers, floats, externalData, raw }: TensorProto): number =>
  dims.length + integers.length + floats.length + externalData.length + Math.min(raw?.length ?? 0, DECODED_BYTES) / 8;

const sizeOfAttribute = ({ name = '', string = '', ints, floats, strings, tensor }: AttributeProto): number =>
  name.length + string.length + ints.length + floats.length + strings.length + (tensor ? sizeOfTensor(tensor) : 0);

/** A few short functions that call each other can stand for any amount of work, so it counts all that it writes. */
class Inliner {
  readonly #functions: Map<string, FunctionProto>;
  readonly #file: string;
  #nodes = 0;
  #size = 0;

  constructor(functions: readonly FunctionProto[], file: string) {
    this.#functions = new Map(functions.map((each) => [keyOf(domainOf(each), each.name, each.overload), each]));
    this.#file = file;
  }

  graph(source: GraphProto, call: Call, depth: number): GraphProto {
    limited(this.#file, 'the nesting of functions and subgraphs', depth, LIMITS.nesting);
    this.#checkValues('a graph', source.inputs.length - source.initializers.length, source.outputs.length);
    const renamed = <T extends { name?: string }>(items: T[]) =>
      items.map((item) => ({ ...item, name: this.#name(call, nameOfValue(item)) }));
    for (const tensor of source.initializers) this.#count(sizeOfTensor(tensor));
    this.#count(ENTRY_SIZE * source.sparseInitializers.length);
    return {
      ...source,
      nodes: source.nodes.flatMap((node) => this.#node(node, call, depth)),
      initializers: renamed(source.initializers),
      inputs: renamed(source.inputs),
      outputs: renamed(source.outputs),
    };
  }

  #node(source: NodeProto, call: Call, depth: number): NodeProto[] {
    const { name = '', opType = '', domain = '', overload = '' } = source;
    limited(this.#file, 'the number of nodes', ++this.#nodes, LIMITS.nodes);
    limited(this.#file, 'the attributes of a node', source.attributes.length, LIMITS.attributes);
    this.#checkValues('a node', source.inputs.length, source.outputs.length);
    this.#count(name.length + opType.length + domain.length + overload.length);
    const node = {
      ...source,
      inputs: source.inputs.map((input) => this.#name(call, input)),
      outputs: source.outputs.map((output) => this.#name(call, output)),
      attributes: source.attributes.flatMap((attribute) => this.#attribute(attribute, call, depth)),
    };
    const body = this.#functions.get(keyOf(domainOf(node), opType, overload));
    if (!body) return [node];
    limited(this.#file, 'the nesting of functions and subgraphs', depth + 1, LIMITS.nesting);
    const inner = this.#call(node, body);
    return body.nodes.flatMap((each) => this.#node(each, inner, depth + 1));
  }

  #attribute(source: AttributeProto, call: Call, depth: number): AttributeProto[] {
    const given = source.reference ? call.attribute(source.reference) : source;
    this.#count(given ? sizeOfAttribute(given) : 0);
    if (!given) return [];
    // A graph that the caller gave already has the caller's names.
    const graph = given.graph && this.graph(given.graph, given === source ? call : TOP_LEVEL, depth + 1);
    return [{ ...given, name: source.name, graph }];
  }

  #call(node: NodeProto, { inputs, outputs, defaults }: FunctionProto): Call {
    this.#checkValues('a function', inputs.length, outputs.length);
    this.#count(ENTRY_SIZE * (inputs.length + outputs.length + defaults.length));
    const prefix = `${node.opType}#${this.#nodes}/`;
    const names = new Map<string, string>();
    inputs.forEach((name, i) => names.set(name, node.inputs[i] ?? ''));
    outputs.forEach((name, i) => names.set(name, node.outputs[i] || prefix + name));
    const attributes = new Map([...defaults, ...node.attributes].map((attribute) => [attribute.name, attribute]));
    return {
      rename: (name) => name && (names.get(name) ?? prefix + name),
      attribute: (name) => attributes.get(name),
    };
  }

  #name(call: Call, name: string): string {
    const renamed = call.rename(name);
    this.#count(renamed.length);
    return renamed;
  }

  #count(size: number): void {
    this.#size += ENTRY_SIZE + Math.ceil(size);
    limited(this.#file, 'the size of its names and attributes', this.#size, LIMITS.size);
  }

  #checkValues(owner: string, inputs: number, outputs: number): void {
    limited(this.#file, `the inputs or outputs of ${owner}`, Math.max(inputs, outputs), LIMITS.values);
  }
}

export const inlineFunctions = (graph: GraphProto, functions: readonly FunctionProto[], file: string): GraphProto =>
  new Inliner(functions, file).graph(graph, TOP_LEVEL, 0);
