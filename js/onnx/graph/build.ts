// Makes steps of a file's nodes. It notes all that cannot be run, and then refuses the model once.
import { type Context, WebGemmError } from 'webgemm';
import { failure } from '../../sources/failure.js';
import { constantOf } from '../file/constants.js';
import type { ModelFile } from '../file/model.js';
import { type GraphProto, nameOfValue, type NodeProto, type TensorProto, type ValueInfoProto } from '../file/proto.js';
import { OPERATORS, OPSETS } from '../operators/index.js';
import type { Pipeline } from '../run/pipeline.js';
import { followsFromShapes } from '../run/schedule.js';
import { type ElementType, isNibble, nameOfOtherType, typeOfCode } from '../values/elements.js';
import { Value } from '../values/value.js';
import { compile } from './compile.js';
import { Constant } from './constant.js';
import { Node, type Subgraph, type Surroundings } from './node.js';
import { freeNamesOf, inOrder, labelOf } from './order.js';
import type { Resources } from './resources.js';
import type { Graph, Step } from './step.js';

/** What all the graphs of a model share. */
interface Build extends ModelFile {
  resources: Resources;
  missing: Set<string>;
}

const operatorOf = ({ domain, opType = '' }: NodeProto): string =>
  !domain || domain === 'ai.onnx' ? opType : `${domain}.${opType}`;

class GraphBuilder implements Surroundings {
  readonly ctx: Context;
  readonly opset: number;
  readonly #types = new Map<string, ElementType>();
  /** The values that the host can compute before any data is known. */
  readonly #known = new Set<string>();
  readonly #constants = new Map<string, Constant>();

  constructor(private readonly build: Build) {
    this.ctx = build.resources.ctx;
    this.opset = build.opset ?? OPSETS.newest;
  }

  refuse = (what: string): void => void this.build.missing.add(what);

  damaged = (problem: string): Error => failure(this.build.file, `is damaged: ${problem}`);

  typeOf = (name: string): ElementType | undefined => this.#types.get(name);

  typeOfCode(code: number): ElementType {
    const type = typeOfCode(code);
    if (!type) this.refuse(`the type ${nameOfOtherType(code)}`);
    return type ?? 'float32';
  }

  constant(tensor: TensorProto): Value {
    const { resources, file } = this.build;
    const type = this.typeOfCode(tensor.type ?? 0);
    const isKnown = typeOfCode(tensor.type ?? 0) !== undefined;
    return resources.adopt(
      isKnown ? constantOf(resources.ctx, tensor, type, file) : new Value(resources.ctx, type, [], {}),
    );
  }

  /** The type of one of the model's own inputs or outputs. */
  portType({ type }: ValueInfoProto): ElementType {
    if (!type?.tensor) this.refuse('an input or output that is not a tensor');
    const element = this.typeOfCode(type?.tensor?.element ?? 1);
    if (element === 'float64' || isNibble(element)) this.refuse(`the type ${element} for an input or output`);
    return element;
  }

  /** The node reads what the subgraph takes from outside as further inputs, and hands over those that are constants. */
  subgraph(proto: GraphProto, inputTypes: ElementType[], node: Node): Subgraph {
    if (proto.inputs.length !== inputTypes.length) throw node.damaged(`needs a graph of ${inputTypes.length} inputs`);
    const [outer, own] = [freeNamesOf(proto), proto.inputs.map(nameOfValue)];
    const places = outer.map((name) => node.inputs.push(name) - 1);
    const builder = new GraphBuilder(this.build);
    const types = [...inputTypes, ...outer.map((name) => this.#require(name, node.label))];
    const graph = builder.graph(proto, [...own, ...outer], types);

    let pipeline: Pipeline;
    node.packings.push(async (constants, _, resources) => {
      outer.forEach((name, i) => constants[places[i]!] && graph.constants.set(name, constants[places[i]!]!));
      graph.inputs = graph.inputs.map((name) => (graph.constants.has(name) ? '' : name));
      pipeline = await compile(graph, resources);
      return places;
    });
    return {
      outputTypes: graph.outputs.map((name) => builder.typeOf(name)!),
      run: (inputs, all) => pipeline.run([...inputs, ...places.map((place) => all[place]!)]),
    };
  }

  #define(name: string, type: ElementType): void {
    if (this.#types.has(name)) throw this.damaged(`the value '${name}' is given twice`);
    if (name) this.#types.set(name, type);
  }

  #require(name: string, reader: string): ElementType {
    const type = this.#types.get(name);
    if (!type) throw this.damaged(`${reader} needs '${name}', which nothing gives`);
    return type;
  }

  #addConstant(name: string, value: Value): void {
    this.#define(name, value.type);
    this.#constants.set(name, new Constant({ value }));
    if (value.numbers) this.#known.add(name);
    else if (value.type === 'float64') this.refuse('the type float64, but in the arithmetic of shapes');
  }

  #addNode(proto: NodeProto): Step[] {
    const [name, label] = [operatorOf(proto), labelOf(proto)];
    for (const input of proto.inputs) if (input) this.#require(input, label);
    const operator = Object.hasOwn(OPERATORS, name) ? OPERATORS[name] : undefined;
    if (!operator) this.refuse(`the operator ${name}`);
    const step = operator && new Node(name, label, proto, this).toStep(operator);
    if (step?.operator === 'Constant') {
      this.#addConstant(step.outputs[0] ?? '', step.kernel() as Value);
      return [];
    }

    proto.outputs.forEach((output, i) => this.#define(output, step?.types[i] ?? 'float32'));
    if (!step) return [];
    if (followsFromShapes(step, this.#known)) step.outputs.forEach((output) => this.#known.add(output));
    else if (step.types.includes('float64')) this.refuse('the type float64, but in the arithmetic of shapes');
    return [step];
  }

  graph(proto: GraphProto, inputs: string[], types: ElementType[]): Graph {
    inputs.forEach((name, i) => this.#define(name, types[i]!));
    if (proto.sparseInitializers.length > 0) this.refuse('sparse initializers');
    for (const tensor of proto.initializers) this.#addConstant(nameOfValue(tensor), this.constant(tensor));
    const steps = inOrder(proto.nodes, this.damaged).flatMap((node) => this.#addNode(node));
    const outputs = proto.outputs.map(nameOfValue);
    for (const name of outputs) this.#require(name, "a graph's list of outputs");
    return { inputs, outputs, steps, constants: this.#constants };
  }
}

/** An input or output of the model. */
export interface Port {
  name: string;
  type: ElementType;
  /** Free extents go by their names. It is undefined if the file does not give the rank. */
  shape: (number | string)[] | undefined;
}

function portOf(info: ValueInfoProto, type: ElementType): Port {
  const dims = info.type?.tensor?.shape?.dims;
  const shape = dims?.map(({ value = -1, name = '' }) => (value >= 0 ? value : name));
  return { name: nameOfValue(info), type, shape };
}

function unsupported(file: string, missing: string[]): WebGemmError {
  const error = new WebGemmError('unavailable', `${file} needs what webgemm/onnx cannot run: ${missing.join('; ')}`);
  return Object.assign(error, { missing });
}

export function buildModel(model: ModelFile, resources: Resources): { graph: Graph; inputs: Port[]; outputs: Port[] } {
  const { graph: proto, opset = OPSETS.newest, file } = model;
  const missing = new Set<string>();
  const builder = new GraphBuilder({ ...model, resources, missing });
  if (opset < OPSETS.oldest || opset > OPSETS.newest) missing.add(`opset ${opset}`);

  // Old exporters list the initializers among the inputs.
  const initialized = new Set(proto.initializers.map(nameOfValue));
  const fed = proto.inputs.filter((info) => !initialized.has(nameOfValue(info)));
  const inputs = fed.map((info) => portOf(info, builder.portType(info)));
  const names = inputs.map(({ name }) => name);
  const graph = builder.graph(
    proto,
    names,
    inputs.map(({ type }) => type),
  );
  for (const info of proto.outputs) if (info.type) builder.portType(info);
  if (missing.size > 0) throw unsupported(file, [...missing]);
  return { graph, inputs, outputs: proto.outputs.map((info) => portOf(info, builder.typeOf(nameOfValue(info))!)) };
}
