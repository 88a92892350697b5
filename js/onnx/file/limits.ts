// What a model's file may hold. Each is far beyond any real model, and bounds the time and memory that a bad one costs.
export const LIMITS = {
  /** Protobuf's own limit. Larger models keep their weights in external data. */
  modelBytes: 2 ** 31 - 1,
  externalBytes: 2 ** 32 - 1,
  /** Messages, strings and runs of bytes, each of which becomes an object. */
  fields: 2 ** 20,
  /** Those of one list, such as a graph's initializers. */
  entries: 100_000,
  /** Those in lists, as weights are if they are not raw bytes. */
  numbers: 2 ** 26,
  /** A graph in an If or a Loop takes three levels. */
  messageDepth: 110,
  /** Of functions and subgraphs within each other. */
  nesting: 32,
  /** These two are of the whole model, with its functions spelled out. */
  nodes: 100_000,
  size: 2 ** 26,
  /** The inputs, and the outputs, of one graph, function or node. */
  values: 4096,
  attributes: 256,
};
