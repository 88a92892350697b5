// The table of operators. The manual's list is generated from it.
import type { Operator } from '../graph/node.js';
import { ACTIVATIONS } from './activations.js';
import { ATTENTION } from './attention.js';
import { CONTROL } from './control.js';
import { CONVOLUTION } from './convolution.js';
import { DETECTION } from './detection.js';
import { Einsum } from './einsum.js';
import { ELEMENTWISE } from './elementwise.js';
import { GENERATORS } from './generators.js';
import { INDEXING } from './indexing.js';
import { ATTENTION as MICROSOFT_ATTENTION } from './microsoft/attention.js';
import { BLOCKS } from './microsoft/blocks.js';
import { FUSED } from './microsoft/fused.js';
import { GroupQueryAttention } from './microsoft/grouped.js';
import { QUANTIZED as MICROSOFT_QUANTIZED } from './microsoft/quantized.js';
import { NORMS } from './norms.js';
import { POOLING } from './pooling.js';
import { PRODUCTS } from './products.js';
import { QUANTIZED } from './quantized.js';
import { RECURRENT } from './recurrent.js';
import { REDUCTIONS } from './reductions.js';
import { SAMPLING } from './sampling.js';
import { SHAPES } from './shapes.js';
import { SIGNAL } from './signal.js';

/** A later one may have changed what an operator means. */
export const OPSETS = { oldest: 7, newest: 29 };

type Group = Record<string, Operator>;

const microsoft = (group: Group): Group =>
  Object.fromEntries(Object.entries(group).map(([name, operator]) => [`com.microsoft.${name}`, operator]));

export const GROUPS: Record<string, Group> = {
  Elementwise: ELEMENTWISE,
  Activations: ACTIVATIONS,
  Shapes: SHAPES,
  Generators: GENERATORS,
  Indexing: INDEXING,
  'Along an axis': REDUCTIONS,
  Norms: NORMS,
  Products: { ...PRODUCTS, Einsum, ...ATTENTION, ...RECURRENT },
  Images: { ...CONVOLUTION, ...POOLING, ...SAMPLING, ...DETECTION },
  Signals: SIGNAL,
  Quantized: QUANTIZED,
  'Control and sequences': CONTROL,
  "ONNX Runtime's attention": microsoft({ ...MICROSOFT_ATTENTION, GroupQueryAttention }),
  "ONNX Runtime's fusions": microsoft(FUSED),
  "ONNX Runtime's quantized": microsoft({ ...BLOCKS, ...MICROSOFT_QUANTIZED }),
};

export const OPERATORS: Group = Object.assign({}, ...Object.values(GROUPS));
