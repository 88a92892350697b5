// Replaces each call of one of the model's own functions by that function's body.
import { failure, limited } from '../../sources/failure.js';
import type { AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto } from './proto.js';

/** Of the whole model, once its functions are spelled out. */
const MAX_NODES = 200_000;
/** How deep functions and subgraphs may lie within each other. */
const MAX_NESTING = 32;

/** What the names and attributes in a function's body stand for. */
interface Call {
  rename(name: string): string;
  attribute(name: string): AttributeProto | undefined;
}

const TOP_LEVEL: Call = { rename: (name) => name, attribute: () => undefined };

const keyOf = (domain = '', name = '', overload = '') => `${domain}:${name}:${overload}`;

export function inlineFunctions(model: ModelProto, graph: GraphProto, file: string): GraphProto {
  const functions = new Map(model.functions.map((f) => [keyOf(f.domain, f.name, f.overload), f]));
  let count = 0;

  function callOf(node: NodeProto, { inputs, outputs, defaults }: FunctionProto): Call {
    const prefix = `${node.opType}#${count}/`;
    const names = new Map([['', '']]);
    inputs.forEach((name, i) => names.set(name, node.inputs[i] ?? ''));
    outputs.forEach((name, i) => names.set(name, node.outputs[i] || prefix + name));
    return {
      rename: (name) => names.get(name) ?? prefix + name,
      attribute: (name) => [...node.attributes, ...defaults].find((attribute) => attribute.name === name),
    };
  }

  function bind(attribute: AttributeProto, call: Call, depth: number): AttributeProto[] {
    if (attribute.graph) return [{ ...attribute, graph: expandGraph(attribute.graph, call, depth + 1) }];
    if (!attribute.reference) return [attribute];
    const given = call.attribute(attribute.reference);
    return given ? [{ ...given, name: attribute.name }] : [];
  }

  function expandNode(source: NodeProto, call: Call, depth: number): NodeProto[] {
    limited(file, 'the number of nodes', ++count, MAX_NODES);
    if (depth > MAX_NESTING) throw failure(file, `nests functions and subgraphs more than ${MAX_NESTING} deep`);
    const node = {
      ...source,
      inputs: source.inputs.map(call.rename),
      outputs: source.outputs.map(call.rename),
      attributes: source.attributes.flatMap((attribute) => bind(attribute, call, depth)),
    };
    const body = functions.get(keyOf(node.domain, node.opType, node.overload));
    if (!body) return [node];
    const inner = callOf(node, body);
    return body.nodes.flatMap((each) => expandNode(each, inner, depth + 1));
  }

  function expandGraph(source: GraphProto, call: Call, depth: number): GraphProto {
    const renamed = <T extends { name?: string }>(items: T[]) =>
      items.map((item) => ({ ...item, name: call.rename(item.name ?? '') }));
    return {
      ...source,
      nodes: source.nodes.flatMap((node) => expandNode(node, call, depth)),
      initializers: renamed(source.initializers),
      inputs: renamed(source.inputs),
      outputs: renamed(source.outputs),
    };
  }

  return expandGraph(graph, TOP_LEVEL, 0);
}
