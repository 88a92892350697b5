// Packs constant matrices as the core's Weights. Quantized ones stay quantized.
import type { Weights, WeightsSource } from 'webgemm';
import { isFloat, viewAs } from '../values/elements.js';
import type { Value } from '../values/value.js';
import { blockedSource } from './blocked.js';
import type { Constant } from './constant.js';
import type { Resources } from './resources.js';

export type Layout = 'kn' | 'nk';

export const floatsOf = async (value: Value): Promise<Float32Array | Uint16Array> =>
  viewAs(value.type === 'float16' ? 'float16' : 'float32', await value.bytes());

const codesOf = async (value: Value) => viewAs(value.type === 'int8' ? 'int8' : 'uint8', await value.bytes());

const isBytes = ({ type }: Value): boolean => type === 'int8' || type === 'uint8';

export const loadWeights = async (resources: Resources, source: WeightsSource | WeightsSource[]): Promise<Weights> =>
  resources.hold(await resources.ctx.loadWeights(source));

function extentsOf({ dims }: Value, layout: Layout): { k: number; n: number } {
  const [rows, columns] = dims as [number, number];
  return layout === 'kn' ? { k: rows, n: columns } : { k: columns, n: rows };
}

/** 8-bit codes, with one scale and one zero point in all or for each column. */
export async function integerSource(codes: Value, layout: Layout, zero?: Value, scale?: Value) {
  if (codes.rank !== 2 || codes.count === 0 || !isBytes(codes)) return undefined;
  const extents = extentsOf(codes, layout);
  if ([zero, scale].some((value) => value && (value.rank > 1 || ![1, extents.n].includes(value.count))))
    return undefined;
  const scales = scale && (scale.scalar ?? Float32Array.from((await scale.read()).list));
  const zeroPoints = zero && (zero.scalar ?? (await codesOf(zero)));
  return { format: 'int8', layout, ...extents, data: await codesOf(codes), scales, zeroPoints } satisfies WeightsSource;
}

export const isDequantized = ({ recipe }: Constant): boolean =>
  recipe?.step.operator.endsWith('DequantizeLinear') ?? false;

/** It gives nothing if the scales change in a way that no format has. */
async function quantizedSource({ recipe }: Constant, layout: Layout): Promise<WeightsSource | undefined> {
  const [codes, scale, zero] = recipe!.inputs.map((input) => input?.value) as [Value, Value, Value?];
  const { axis, block_size: blockSize } = recipe!.step.attributes as { axis: number; block_size: number };
  const along = layout.at(axis);
  if (blockSize === 0)
    return scale.count === 1 || along === 'n' ? integerSource(codes, layout, zero, scale) : undefined;
  return along === 'k' ? blockedSource({ codes, scale, zero }, layout, blockSize) : undefined;
}

/** A matrix of floats. A transposition or a dequantization that it comes of is not carried out. */
export async function matrixSource(given: Constant, givenLayout: Layout): Promise<WeightsSource | undefined> {
  const [constant, layout] = originOf(given, givenLayout);
  const quantized = isDequantized(constant) && (await quantizedSource(constant, layout));
  if (quantized) return quantized;
  const { value } = constant;
  if (value.rank !== 2 || value.count === 0 || !isFloat(value.type)) return undefined;
  return { format: 'dense', layout, ...extentsOf(value, layout), data: await floatsOf(value) };
}

/** What a matrix is a transposition of, if it is one, and the layout that it then has. */
function originOf(constant: Constant, layout: Layout): [Constant, Layout] {
  const { step, inputs = [] } = constant.recipe ?? {};
  const isTransposed = step?.operator === 'Transpose' && `${step.attributes.perm ?? '1,0'}` === '1,0';
  return isTransposed ? originOf(inputs[0]!, layout === 'kn' ? 'nk' : 'kn') : [constant, layout];
}

export const isPacked = (resources: Resources, constant: Constant, layout: Layout): boolean =>
  resources.has(...originOf(constant, layout));

/** Branches and tied layers that multiply by one matrix share its weights. */
export function packMatrix(resources: Resources, constant: Constant, layout: Layout): Promise<Weights | undefined> {
  return resources.once(...originOf(constant, layout), async () => {
    const source = await matrixSource(constant, layout);
    return source && loadWeights(resources, source);
  });
}

/** For exact products, which apply no scale. */
export function packIntegers(resources: Resources, codes: Constant, layout: Layout, zero?: Constant) {
  const make = async () => {
    const source = await integerSource(codes.value, layout, zero?.value);
    return source && loadWeights(resources, source);
  };
  const zeros = zero ? zero.numbers : [];
  return zeros ? resources.once(codes, `integers ${layout} ${zeros}`, make) : make();
}
