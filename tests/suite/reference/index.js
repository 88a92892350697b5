// The reference: every operation of the package, with the same name and arguments, on plain tensors.
import { attention, rope } from './attention.js';
import { gatherElements, scatterElements } from './elements.js';
import { BINARY, cast, clampBetween, dequantize, gelu, quantize, UNARY } from './elementwise.js';
import { matmulInteger } from './integer.js';
import { broadcastTo, concat, gather, pad, reshape, slice, transpose } from './layout.js';
import { COMPARISONS, CONNECTIVES, logicalNot, where } from './logic.js';
import { embedding, matmul } from './products.js';
import {
  all,
  any,
  argmax,
  argmin,
  cumsum,
  layerNorm,
  logSoftmax,
  normalize,
  REDUCTIONS,
  rmsNorm,
  softmax,
  topK,
} from './reductions.js';
import { resize } from './resize.js';
import * as windows from './windows.js';

export const reference = {
  ...BINARY,
  ...UNARY,
  ...REDUCTIONS,
  ...COMPARISONS,
  ...CONNECTIVES,
  ...windows,
  all,
  any,
  argmax,
  argmin,
  attention,
  broadcastTo,
  cast,
  clamp: clampBetween,
  concat,
  cumsum,
  dequantize,
  embedding,
  gather,
  gatherElements,
  gelu,
  layerNorm,
  logicalNot,
  logSoftmax,
  matmul,
  matmulInteger,
  normalize,
  pad,
  quantize,
  reshape,
  resize,
  rmsNorm,
  rope,
  scatterElements,
  slice,
  softmax,
  topK,
  transpose,
  where,
};
