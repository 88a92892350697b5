// The parts of onnx.proto that a runtime needs.
import type { Schema } from './protobuf.js';

interface Entry {
  key?: string;
  value?: string;
}

export interface TensorProto {
  name?: string;
  dims: number[];
  type?: number;
  raw?: Uint8Array;
  /** The pieces of float_data or double_data. */
  floats: Uint8Array[];
  /** Whichever list of integers the type uses. */
  integers: number[];
  externalData: Entry[];
  isExternal?: number;
}

export interface AttributeProto {
  name?: string;
  /** In a function's body: the caller's attribute that this stands for. */
  reference?: string;
  /** Which of the following it is, by the numbers of onnx.proto's AttributeType. Old files leave it out. */
  type?: number;
  int?: number;
  float?: number;
  string?: string;
  tensor?: TensorProto;
  graph?: GraphProto;
  ints: number[];
  floats: number[];
  strings: string[];
}

export interface NodeProto {
  name?: string;
  opType?: string;
  domain?: string;
  overload?: string;
  /** An empty name stands for an optional value that is left out. */
  inputs: string[];
  outputs: string[];
  attributes: AttributeProto[];
}

export interface ValueInfoProto {
  name?: string;
  type?: TypeProto;
}

interface TypeProto {
  tensor?: { element?: number; shape?: { dims: { value?: number; name?: string }[] } };
  sequence?: { element?: TypeProto };
}

export interface GraphProto {
  nodes: NodeProto[];
  initializers: TensorProto[];
  sparseInitializers: { values?: TensorProto }[];
  inputs: ValueInfoProto[];
  outputs: ValueInfoProto[];
}

export interface OpsetProto {
  domain?: string;
  version?: number;
}

export interface FunctionProto {
  name?: string;
  domain?: string;
  overload?: string;
  inputs: string[];
  outputs: string[];
  defaults: AttributeProto[];
  nodes: NodeProto[];
  opsets: OpsetProto[];
}

export interface ModelProto {
  graph?: GraphProto;
  opsets: OpsetProto[];
  functions: FunctionProto[];
}

const ENTRY: Schema = { 1: ['key', 'string'], 2: ['value', 'string'] };
const OPSET: Schema = { 1: ['domain', 'string'], 2: ['version', 'int'] };

const TENSOR: Schema = {
  1: ['dims', 'int', 'repeated'],
  2: ['type', 'int'],
  4: ['floats', 'fixed32', 'repeated'],
  5: ['integers', 'int', 'repeated'],
  7: ['integers', 'int', 'repeated'],
  8: ['name', 'string'],
  9: ['raw', 'bytes'],
  10: ['floats', 'fixed64', 'repeated'],
  11: ['integers', 'int', 'repeated'],
  13: ['externalData', () => ENTRY, 'repeated'],
  14: ['isExternal', 'int'],
};

const SPARSE_TENSOR: Schema = { 1: ['values', () => TENSOR] };

const ATTRIBUTE: Schema = {
  1: ['name', 'string'],
  2: ['float', 'float'],
  3: ['int', 'int'],
  4: ['string', 'string'],
  5: ['tensor', () => TENSOR],
  6: ['graph', () => GRAPH],
  7: ['floats', 'float', 'repeated'],
  8: ['ints', 'int', 'repeated'],
  9: ['strings', 'string', 'repeated'],
  20: ['type', 'int'],
  21: ['reference', 'string'],
};

const NODE: Schema = {
  1: ['inputs', 'string', 'repeated'],
  2: ['outputs', 'string', 'repeated'],
  3: ['name', 'string'],
  4: ['opType', 'string'],
  5: ['attributes', () => ATTRIBUTE, 'repeated'],
  7: ['domain', 'string'],
  8: ['overload', 'string'],
};

const DIMENSION: Schema = { 1: ['value', 'int'], 2: ['name', 'string'] };
const SHAPE: Schema = { 1: ['dims', () => DIMENSION, 'repeated'] };
const TENSOR_TYPE: Schema = { 1: ['element', 'int'], 2: ['shape', () => SHAPE] };
const SEQUENCE_TYPE: Schema = { 1: ['element', () => TYPE] };
const TYPE: Schema = { 1: ['tensor', () => TENSOR_TYPE], 4: ['sequence', () => SEQUENCE_TYPE] };
const VALUE_INFO: Schema = { 1: ['name', 'string'], 2: ['type', () => TYPE] };

const GRAPH: Schema = {
  1: ['nodes', () => NODE, 'repeated'],
  5: ['initializers', () => TENSOR, 'repeated'],
  11: ['inputs', () => VALUE_INFO, 'repeated'],
  12: ['outputs', () => VALUE_INFO, 'repeated'],
  15: ['sparseInitializers', () => SPARSE_TENSOR, 'repeated'],
};

const FUNCTION: Schema = {
  1: ['name', 'string'],
  4: ['inputs', 'string', 'repeated'],
  5: ['outputs', 'string', 'repeated'],
  7: ['nodes', () => NODE, 'repeated'],
  9: ['opsets', () => OPSET, 'repeated'],
  10: ['domain', 'string'],
  11: ['defaults', () => ATTRIBUTE, 'repeated'],
  13: ['overload', 'string'],
};

export const MODEL: Schema = {
  7: ['graph', () => GRAPH],
  8: ['opsets', () => OPSET, 'repeated'],
  25: ['functions', () => FUNCTION, 'repeated'],
};

/** ONNX's own domain has two names. */
export const domainOf = ({ domain = '' }: { domain?: string }): string => (domain === 'ai.onnx' ? '' : domain);

export const subgraphsOf = (node: NodeProto): GraphProto[] => node.attributes.flatMap(({ graph }) => graph ?? []);

export const nameOfValue = ({ name = '' }: ValueInfoProto | TensorProto): string => name;
