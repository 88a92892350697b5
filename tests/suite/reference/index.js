// The reference: every operation of the package, with the same name and arguments, on plain tensors.
import { attention, rope } from './attention.js';
import { gatherElements, scatterElements } from './elements.js';
import { BINARY, cast, dequantize, gelu, quantize, UNARY } from './elementwise.js';
import { matmulInteger } from './integer.js';
import { broadcastTo, concat, gather, reshape, slice, transpose } from './layout.js';
import { COMPARISONS, CONNECTIVES, logicalNot, where } from './logic.js';
import { conv2d, embedding, matmul, maxPool2d } from './products.js';
import { all, any, argmax, argmin, cumsum, layerNorm, REDUCTIONS, rmsNorm, softmax, topK } from './reductions.js';

export const reference = {
  ...BINARY,
  ...UNARY,
  ...REDUCTIONS,
  ...COMPARISONS,
  ...CONNECTIVES,
  all,
  any,
  argmax,
  argmin,
  attention,
  broadcastTo,
  cast,
  concat,
  conv2d,
  cumsum,
  dequantize,
  embedding,
  gather,
  gatherElements,
  gelu,
  layerNorm,
  logicalNot,
  matmul,
  matmulInteger,
  maxPool2d,
  quantize,
  reshape,
  rmsNorm,
  rope,
  scatterElements,
  slice,
  softmax,
  topK,
  transpose,
  where,
};
