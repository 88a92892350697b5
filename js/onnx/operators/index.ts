// The table of operators. The manual's list is generated from it.
import type { Operator } from '../graph/node.js';
import { ACTIVATIONS } from './activations.js';
import { ATTENTION } from './attention.js';
import { BITWISE } from './bitwise.js';
import { CONTROL } from './control.js';
import { CONVOLUTION } from './convolution.js';
import { DETECTION } from './detection.js';
import { Einsum } from './einsum.js';
import { ELEMENTWISE } from './elementwise.js';
import { GATHERS } from './gathers.js';
import { GENERATORS } from './generators.js';
import { ATTENTION as MICROSOFT_ATTENTION } from './microsoft/attention.js';
import { BLOCKS } from './microsoft/blocks.js';
import { FUSED } from './microsoft/fused.js';
import { GroupQueryAttention } from './microsoft/grouped.js';
import { QUANTIZED as MICROSOFT_QUANTIZED } from './microsoft/quantized.js';
import { NORMS } from './norms.js';
import { POOLING } from './pooling.js';
import { PRODUCTS } from './products.js';
import { QUANTIZED } from './quantized.js';
import { RANDOM } from './random.js';
import { RECURRENT } from './recurrent/layer.js';
import { DynamicQuantizeLSTM } from './recurrent/quantized.js';
import { REDUCTIONS } from './reductions.js';
import { RoiAlign } from './regions.js';
import { Resize } from './resize.js';
import { SAMPLING } from './sampling.js';
import { SCATTERS } from './scatters.js';
import { SELECTION } from './selection.js';
import { SEQUENCES } from './sequences.js';
import { SHAPES } from './shapes.js';
import { SIGNAL } from './signal.js';

/** A later one may have changed what an operator means. */
export const OPSETS = { oldest: 7, newest: 29 };

type Group = Record<string, Operator>;

const microsoft = (group: Group): Group =>
  Object.fromEntries(Object.entries(group).map(([name, operator]) => [`com.microsoft.${name}`, operator]));

export const GROUPS: Record<string, Group> = {
  Elementwise: { ...ELEMENTWISE, ...BITWISE },
  Activations: ACTIVATIONS,
  Shapes: SHAPES,
  Generators: { ...GENERATORS, ...RANDOM },
  Indexing: { ...GATHERS, ...SCATTERS, ...SELECTION },
  'Along an axis': REDUCTIONS,
  Norms: NORMS,
  Products: { ...PRODUCTS, Einsum, ...ATTENTION, ...RECURRENT },
  Images: { ...CONVOLUTION, ...POOLING, Resize, ...SAMPLING, RoiAlign, ...DETECTION },
  Signals: SIGNAL,
  Quantized: QUANTIZED,
  'Control and sequences': { ...CONTROL, ...SEQUENCES },
  "ONNX Runtime's attention": microsoft({ ...MICROSOFT_ATTENTION, GroupQueryAttention }),
  "ONNX Runtime's fusions": microsoft(FUSED),
  "ONNX Runtime's quantized": microsoft({ ...BLOCKS, ...MICROSOFT_QUANTIZED, DynamicQuantizeLSTM }),
};

export const OPERATORS: Group = Object.assign({}, ...Object.values(GROUPS));
