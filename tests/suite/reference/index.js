// The reference: every operation of the package, with the same name and arguments, on plain tensors.
import { BINARY, cast, dequantize, gelu, quantize, UNARY } from './elementwise.js';
import { matmulInteger } from './integer.js';
import { broadcastTo, concat, gather, reshape, slice, transpose } from './layout.js';
import { conv2d, embedding, matmul, maxPool2d } from './products.js';
import { all, any, argmax, argmin, layerNorm, REDUCTIONS, rmsNorm, softmax, topK } from './reductions.js';

export const reference = {
  ...BINARY,
  ...UNARY,
  ...REDUCTIONS,
  all,
  any,
  argmax,
  argmin,
  broadcastTo,
  cast,
  concat,
  conv2d,
  dequantize,
  embedding,
  gather,
  gelu,
  layerNorm,
  matmul,
  matmulInteger,
  maxPool2d,
  quantize,
  reshape,
  rmsNorm,
  slice,
  softmax,
  topK,
  transpose,
};
