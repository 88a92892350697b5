// Models of real shapes with seeded weights. Their blocks are drawn as they are, which is quick even for gigabytes.
import { randomBytes, seededRandom } from '../../workloads/random.ts';
import { rowBytes, toHalf, TYPES, type BlockType, type Matrix } from './blocks.ts';
import type { Llama, Shape } from './llama.ts';

/** Matrices are runs of a ring of this many blocks. It is a prime above any count of rows, so no two rows are equal. */
const RING_BLOCKS = 262_147;
/** SentencePiece's, which llama.cpp expects at these ids. */
const SPECIAL_TOKENS = ['<unk>', '<s>', '</s>'];
const TOKEN_TYPES = { normal: 1, unknown: 2, control: 3 };
const FIRST_DIGIT = SPECIAL_TOKENS.length;

const seedOf = (name: string) => [...name].reduce((seed, letter) => Math.imul(seed, 31) + letter.charCodeAt(0), 1);

/** Blocks whose values have about this standard deviation. The scales have both signs, so that the mean is 0. */
function drawRing(type: BlockType, deviation: number): Buffer {
  const { bits, blockBytes } = TYPES[type];
  const random = seededRandom(1);
  const ring = Buffer.from(randomBytes(RING_BLOCKS * blockBytes, random).buffer);
  const scale = (deviation * Math.sqrt(12)) / 2 ** bits;
  for (let at = 0; at < ring.length; at += blockBytes)
    ring.writeUInt16LE(toHalf((random() < 0.5 ? -scale : scale) * (0.5 + random())), at);
  // Quantizers never give the code -128, and some integer kernels rely on that.
  if (type === 'Q8_0')
    for (let at = 0; at < ring.length; at++) if (at % blockBytes > 1 && ring[at] === 128) ring[at] = 0;
  return ring;
}

/** A digit stands for itself, so that a prompt can be written. Any other token spells its id. */
function spelling(token: number): string {
  return SPECIAL_TOKENS[token] ?? (token < FIRST_DIGIT + 10 ? `${token - FIRST_DIGIT}` : `[${token}]`);
}

export function seededLlama(shape: Shape, type: BlockType): Llama {
  const rings = new Map<number, Buffer>();

  function matrix(name: string, n: number, k: number): Matrix {
    const isTable = !name.startsWith('blk.');
    // Then every product keeps the size of its input, and a token is not drowned by the first layer.
    const deviation = isTable ? 1 : k ** -0.5;
    if (!rings.has(deviation)) rings.set(deviation, drawRing(type, deviation));
    const ring = rings.get(deviation)!;
    const start = Math.floor(seededRandom(seedOf(name))() * RING_BLOCKS) * TYPES[type].blockBytes;
    const data = Buffer.allocUnsafeSlow(n * rowBytes(type, k));
    for (let at = ring.copy(data, 0, start); at < data.length;) at += ring.copy(data, at);
    // With scores of 0 the special tokens never win, so no reply ends early.
    if (isTable) data.fill(0, 0, SPECIAL_TOKENS.length * rowBytes(type, k));
    return { type, n, k, data };
  }

  /** Mixed signs keep a tied model from predicting, every time, the token that it was given. */
  function gains(name: string): Float32Array {
    const random = seededRandom(seedOf(name));
    const size = name === 'output_norm' ? shape.width ** -0.5 : 1;
    return Float32Array.from({ length: shape.width }, () => (random() < 0.5 ? -size : size) * (0.9 + 0.2 * random()));
  }

  const types = new Int32Array(shape.vocabulary).fill(TOKEN_TYPES.normal);
  types.set([TOKEN_TYPES.unknown, TOKEN_TYPES.control, TOKEN_TYPES.control]);
  return {
    shape,
    matrix,
    gains,
    tokenizer: {
      model: 'llama',
      tokens: Array.from(types, (_, token) => spelling(token)),
      scores: new Float32Array(shape.vocabulary),
      token_type: types,
      unknown_token_id: 0,
      bos_token_id: 1,
      eos_token_id: 2,
      add_bos_token: false,
      add_space_prefix: false,
    },
    prompt(length) {
      const random = seededRandom(2);
      return Array.from({ length }, () => FIRST_DIGIT + Math.floor(10 * random()));
    },
    textOf: (tokens) => tokens.map(spelling).join(''),
    tokensOf: (text) =>
      Array.from(text.matchAll(/\[(\d+)\]|\d/g), ([digit, id]) => (id ? Number(id) : FIRST_DIGIT + Number(digit))),
  };
}
