// Looks rows up in packed weights, where the table would else be widened, held twice, or too large for one tensor.
import { embedding, type Weights } from 'webgemm';
import { byteLengthOf, isFloat } from '../../values/elements.js';
import type { Value } from '../../values/value.js';
import type { Constant } from '../constant.js';
import type { Resources } from '../resources.js';
import type { Kernel, Step } from '../step.js';
import { isDequantized, isPacked, packMatrix } from '../weights.js';
import { constant, type Fusion, op } from './patterns.js';

function suitsWeights(table: Constant, resources: Resources): boolean {
  if (isDequantized(table)) return true;
  const { type, rank, count } = table.value;
  const isTooLarge = byteLengthOf(type, count) > resources.ctx.info.maxTensorBytes;
  return rank === 2 && isFloat(type) && (isTooLarge || isPacked(resources, table, 'nk'));
}

function lookUp(gather: Step): Step {
  let weights: Weights | undefined;
  async function packing([table]: (Constant | undefined)[], _: Step, resources: Resources) {
    if (suitsWeights(table!, resources)) weights = await packMatrix(resources, table!, 'nk');
    return weights ? [0] : [];
  }
  const kernel = (table: Value, ids: Value) =>
    weights ? embedding(weights, ids.tensor) : (gather.kernel as Kernel)(table, ids);
  return { ...gather, hostRole: undefined, packings: [packing], kernel };
}

export const EMBEDDINGS: Fusion = {
  roots: ['Gather'],
  pattern: op('Gather', constant('table')),
  replace({ steps: [gather] }, { constants }) {
    const isSmall = constants.get(gather!.inputs[0]!)!.numbers !== undefined;
    return gather!.attributes.axis === 0 && !isSmall ? [lookUp(gather!)] : undefined;
  },
};
