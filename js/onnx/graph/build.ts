// Makes steps of a graph's nodes. What cannot be run is noted, and the work goes on with a guess in its place.
import { type Context, WebGemmError } from 'webgemm';
import { reasonOf } from '../../platform.js';
import { failure } from '../../sources/failure.js';
import { constantOf } from '../file/constants.js';
import {
  domainOf,
  type GraphProto,
  nameOfValue,
  type NodeProto,
  subgraphsOf,
  type TensorProto,
} from '../file/proto.js';
import { OPERATORS, OPSETS } from '../operators/index.js';
import type { Pipeline } from '../run/pipeline.js';
import { type ElementType, typeOfCode } from '../values/elements.js';
import { Value } from '../values/value.js';
import { compile } from './compile.js';
import { Constant } from './constant.js';
import { GUESSED_TYPE, type Missing } from './missing.js';
import { followsFromShapes } from './host.js';
import { Node, type Operator, type Subgraph, type Surroundings } from './node.js';
import { freeNamesOf, inOrder, labelOf } from './order.js';
import type { Resources } from './resources.js';
import type { Graph, Step } from './step.js';

/** What all the graphs of a model share. Kernels keep it alive, so it must not lead to the file's bytes. */
interface Build {
  file: string;
  opsets: ReadonlyMap<string, number>;
  resources: Resources;
  missing: Missing;
}

const FLOAT64 = 'float64 outside the arithmetic of shapes';

const operatorOf = (node: NodeProto): string => [domainOf(node), node.opType].filter(Boolean).join('.');

/** It is compiled with its node, once that knows which of the `outer` values are constants. */
function deferCompiling(graph: Graph, outer: readonly string[], node: Node): Subgraph['run'] {
  // The node reads what the subgraph takes from outside as further inputs.
  const places = outer.map((name) => node.inputs.push(name) - 1);
  let pipeline: Pipeline;
  node.packings.push(async (constants, _, resources) => {
    for (const [i, name] of outer.entries()) {
      const constant = constants[places[i]!];
      if (constant) graph.constants.set(name, constant);
    }
    graph.inputs = graph.inputs.map((name) => (graph.constants.has(name) ? '' : name));
    pipeline = await compile(graph, resources);
    return places;
  });
  return (inputs, all) => pipeline.run([...inputs, ...places.map((place) => all[place]!)]);
}

export class GraphBuilder implements Surroundings {
  readonly ctx: Context;
  readonly opset: number;
  readonly #build: Build;
  /** A type is undefined if it comes of something that is missing. */
  readonly #types = new Map<string, ElementType | undefined>();
  /** The values that the host can compute before any data is known. */
  readonly #known = new Set<string>();
  readonly #constants = new Map<string, Constant>();
  /** The values that come of the model's inputs or a loop's, and so will never fold into constants. */
  readonly #varying = new Set<string>();
  /** Whether the node at hand was given a guess for a type. */
  #isGuessing = false;

  constructor(build: Build) {
    this.#build = build;
    this.ctx = build.resources.ctx;
    this.opset = build.opsets.get('') ?? OPSETS.newest;
  }

  graph(proto: GraphProto, inputs: string[], types: readonly (ElementType | undefined)[], varying = inputs): Graph {
    inputs.forEach((name, i) => this.#define(name, types[i]));
    for (const name of varying) this.#varying.add(name);
    for (const { values } of proto.sparseInitializers) {
      this.refuse('sparse initializers');
      this.#define(values?.name ?? '', undefined);
    }
    for (const tensor of proto.initializers) this.#addInitializer(tensor);
    const steps = inOrder(proto.nodes, (problem) => this.damaged(problem)).flatMap((node) => this.#addNode(node));
    const outputs = proto.outputs.map(nameOfValue);
    for (const name of outputs) this.#require(name, "a graph's list of outputs");
    return { inputs, outputs, steps, constants: this.#constants };
  }

  // What nodes ask of it.

  refuse(what: string): void {
    if (!this.#isGuessing || !what.includes(GUESSED_TYPE)) this.#build.missing.add(what);
  }

  damaged(problem: string): Error {
    return failure(this.#build.file, `is damaged: ${problem}`);
  }

  typeOf(name: string): ElementType | undefined {
    return this.#types.has(name) ? (this.#types.get(name) ?? GUESSED_TYPE) : undefined;
  }

  varies(name: string): boolean {
    return this.#varying.has(name);
  }

  typeOfCode(code: number): ElementType {
    const type = this.#build.missing.typeOfCode(code);
    if (!type) this.#isGuessing = true;
    return type ?? GUESSED_TYPE;
  }

  constant(tensor: TensorProto): Value {
    const { resources, file } = this.#build;
    const type = this.typeOfCode(tensor.type ?? 0);
    if (!typeOfCode(tensor.type ?? 0)) return new Value(this.ctx, type, [], { numbers: [0] });
    return resources.adopt(constantOf(this.ctx, tensor, type, file));
  }

  subgraph(proto: GraphProto, inputTypes: ElementType[], node: Node): Subgraph {
    if (proto.inputs.length !== inputTypes.length) throw node.damaged(`needs a graph of ${inputTypes.length} inputs`);
    const ownTypes = inputTypes.map((type) => this.#unlessGuessed(type));
    const { graph, builder } = this.#within(proto, ownTypes, node.label);
    if (graph.outputs.some((name) => !builder.#types.get(name))) this.#isGuessing = true;
    return {
      outputTypes: graph.outputs.map((name) => builder.typeOf(name)!),
      run: deferCompiling(graph, freeNamesOf(proto), node),
    };
  }

  // Values.

  #define(name: string, type: ElementType | undefined): void {
    if (this.#types.has(name)) throw this.damaged(`the value '${name}' is given twice`);
    if (name) this.#types.set(name, type);
  }

  #require(name: string, reader: string): ElementType | undefined {
    if (!this.#types.has(name)) throw this.damaged(`${reader} needs '${name}', which nothing gives`);
    return this.#types.get(name);
  }

  #unlessGuessed(type: ElementType | undefined): ElementType | undefined {
    return this.#isGuessing && type === GUESSED_TYPE ? undefined : type;
  }

  #addInitializer(tensor: TensorProto): void {
    this.#isGuessing = false;
    this.#addConstant(nameOfValue(tensor), this.constant(tensor));
  }

  #addConstant(name: string, value: Value): void {
    this.#define(name, this.#unlessGuessed(value.type));
    if (name) this.#constants.set(name, new Constant({ value }));
    if (value.numbers) this.#known.add(name);
    else if (value.type === 'float64') this.refuse(FLOAT64);
  }

  // Nodes.

  #addNode(proto: NodeProto): Step[] {
    const inputTypes = proto.inputs.filter(Boolean).map((name) => this.#require(name, labelOf(proto)));
    this.#isGuessing = inputTypes.includes(undefined);
    const operator = this.#operatorFor(proto);
    const step = operator ? this.#stepOf(proto, operator) : this.#lookInside(proto);
    if (step?.operator === 'Constant') {
      this.#addConstant(step.outputs[0] ?? '', step.kernel() as Value);
      return [];
    }

    proto.outputs.forEach((name, i) => this.#define(name, this.#unlessGuessed(step?.types[i])));
    if (!step) return [];
    if (step.inputs.some((name) => this.varies(name)))
      for (const name of step.outputs) if (name) this.#varying.add(name);
    if (followsFromShapes(step, this.#known)) for (const name of step.outputs) this.#known.add(name);
    else if (step.types.includes('float64')) this.refuse(FLOAT64);
    return [step];
  }

  #operatorFor(proto: NodeProto): Operator | undefined {
    const { opsets, missing } = this.#build;
    const [name, domain] = [operatorOf(proto), domainOf(proto)];
    if (!proto.opType) throw this.damaged(`the node that gives '${proto.outputs[0]}' has no operator`);
    if (domain === '' && !opsets.has('')) throw this.damaged(`it gives no opset for ${labelOf(proto)}`);
    const operator = Object.hasOwn(OPERATORS, name) ? OPERATORS[name] : undefined;
    if (!operator) missing.add(`the operator ${name}`);
    // ONNX Runtime's tools do not always list their own domain.
    if (operator || domain === '') missing.checkOpset(domain, opsets.get(domain) ?? 1);
    return operator;
  }

  #stepOf(proto: NodeProto, operator: Operator): Step | undefined {
    try {
      const step = new Node(operatorOf(proto), labelOf(proto), proto, this).toStep(operator);
      // A graph is made of views of the file, which the step would keep alive.
      for (const { name = '', graph } of proto.attributes) if (graph) delete step.attributes[name];
      return step;
    } catch (error) {
      // A guess, or an opset that we lack, can make a sound node look damaged.
      if (!this.#build.missing.isEmpty) return undefined;
      throw error instanceof WebGemmError ? error : this.damaged(`${labelOf(proto)}: ${reasonOf(error)}`);
    }
  }

  /** The graphs of an operator that we lack may need more. */
  #lookInside(proto: NodeProto): undefined {
    for (const subgraph of subgraphsOf(proto)) this.#within(subgraph, [], labelOf(proto));
  }

  /** Builds a subgraph. Its inputs are its own, and then the values that it takes from this graph. */
  #within(proto: GraphProto, ownTypes: readonly (ElementType | undefined)[], reader: string) {
    const [own, outer] = [proto.inputs.map(nameOfValue), freeNamesOf(proto)];
    const types = [...own.map((_, i) => ownTypes[i]), ...outer.map((name) => this.#require(name, reader))];
    const builder = new GraphBuilder(this.#build);
    const varying = [...own, ...outer.filter((name) => this.varies(name))];
    return { builder, graph: builder.graph(proto, [...own, ...outer], types, varying) };
  }
}
