// Puts a graph's nodes in an order in which each follows those that it reads.
import { type GraphProto, nameOfValue, type NodeProto, subgraphsOf } from '../file/proto.js';

export const labelOf = ({ opType, name, outputs }: NodeProto): string =>
  name ? `the ${opType} node '${name}'` : `the ${opType} node that gives '${outputs[0]}'`;

const freeNames = new WeakMap<GraphProto, string[]>();

/** What a node reads, its subgraphs included. */
const readsOf = (node: NodeProto): string[] => [...node.inputs, ...subgraphsOf(node).flatMap(freeNamesOf)];

/** The names that a graph takes from those around it. */
export function freeNamesOf(graph: GraphProto): string[] {
  if (!freeNames.has(graph)) {
    const given = [...graph.inputs, ...graph.initializers].map(nameOfValue);
    const own = new Set(['', ...given, ...graph.nodes.flatMap((node) => node.outputs)]);
    const read = new Set([...graph.nodes.flatMap(readsOf), ...graph.outputs.map(nameOfValue)]);
    freeNames.set(
      graph,
      [...read].filter((name) => !own.has(name)),
    );
  }
  return freeNames.get(graph)!;
}

/** Keeps the file's order where that is sound, since it tends to keep few values alive. */
export function inOrder(nodes: readonly NodeProto[], damaged: (problem: string) => Error): NodeProto[] {
  const producers = new Map(nodes.flatMap((node) => node.outputs.map((name) => [name, node] as const)));
  producers.delete('');
  const [ordered, entered] = [new Set<NodeProto>(), new Set<NodeProto>()];
  const visit = (node: NodeProto) => {
    entered.add(node);
    return { node, unvisited: readsOf(node).flatMap((name) => producers.get(name) ?? []) };
  };
  for (const root of nodes) {
    // A stack of its own, since a chain may be longer than the engine's.
    const path = entered.has(root) ? [] : [visit(root)];
    while (path.length > 0) {
      const next = path.at(-1)!.unvisited.pop();
      if (!next) ordered.add(path.pop()!.node);
      else if (!entered.has(next)) path.push(visit(next));
      else if (!ordered.has(next)) throw damaged(`${labelOf(next)} is in a cycle, and so depends on its own result`);
    }
  }
  return [...ordered];
}
