// Makes a graph of a model's file, and describes its inputs and outputs. It refuses once all that cannot be run.
import { failure, limited } from '../../sources/failure.js';
import type { ModelFile } from '../file/model.js';
import { nameOfValue, type ValueInfoProto } from '../file/proto.js';
import { type ElementType, isNibble } from '../values/elements.js';
import { MAX_RANK } from '../values/value.js';
import { GraphBuilder } from './build.js';
import { Missing } from './missing.js';
import type { Resources } from './resources.js';
import type { Graph } from './step.js';

/** An input or output of the model. */
export interface Port {
  name: string;
  type: ElementType;
  /** Free extents go by their names. It is undefined if the file does not give the rank. */
  shape: (number | string)[] | undefined;
}

export interface BuiltModel {
  graph: Graph;
  inputs: Port[];
  outputs: Port[];
}

function declaredType({ type }: ValueInfoProto, missing: Missing): ElementType | undefined {
  if (type?.tensor) return missing.typeOfCode(type.tensor.element ?? 0);
  missing.add('an input or output that is not a tensor');
  return undefined;
}

export function buildModel({ file, graph: proto, opsets }: ModelFile, resources: Resources): BuiltModel {
  const missing = new Missing();
  const builder = new GraphBuilder({ file, opsets, resources, missing });

  function portOf(info: ValueInfoProto): Port {
    const [name, dims] = [nameOfValue(info), info.type?.tensor?.shape?.dims];
    if (!name) throw failure(file, 'is damaged: an input or output has no name');
    limited(file, `the rank of '${name}'`, dims?.length ?? 0, MAX_RANK);
    const type = builder.typeOf(name)!;
    if (type === 'float64' || isNibble(type)) missing.add(`the type ${type} for an input or output`);
    return { name, type, shape: dims?.map(({ value = -1, name: symbol = '' }) => (value >= 0 ? value : symbol)) };
  }

  if (proto.outputs.length === 0) throw failure(file, 'is damaged: its graph has no output');
  // Old exporters list the initializers among the inputs.
  const initialized = new Set(proto.initializers.map(nameOfValue));
  const fed = proto.inputs.filter((info) => !initialized.has(nameOfValue(info)));
  const inputTypes = fed.map((info) => declaredType(info, missing));
  const graph = builder.graph(proto, fed.map(nameOfValue), inputTypes);
  for (const info of proto.outputs) if (info.type) declaredType(info, missing);
  const [inputs, outputs] = [fed.map(portOf), proto.outputs.map(portOf)];
  missing.throwIfAny(file);
  return { graph, inputs, outputs };
}
