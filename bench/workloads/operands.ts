// The seeded inputs of each row. Every library, and the reference, makes the same ones for itself.
import { operandShapes, sizeOf } from './extents.ts';
import { randomBytes, randomFloats, seededRandom } from './random.ts';
import { Q4_BLOCK, type Workload, type WorkloadOf } from './workloads.ts';

export interface Operand {
  data: Float32Array<ArrayBuffer> | Uint8Array<ArrayBuffer> | Int8Array<ArrayBuffer> | Int32Array<ArrayBuffer>;
  shape: number[];
}

/** In the order of the operation's arguments. 4-bit weights are MatMulNBits's codes, then its scales. */
export function makeOperands(w: Workload): Operand[] {
  const random = seededRandom(1);
  const floats = (shape: number[], bound = 0.5) => ({ data: randomFloats(sizeOf(shape), bound, random), shape });
  const bytes = (shape: number[]) => ({ data: randomBytes(sizeOf(shape), random), shape });
  switch (w.op) {
    case 'matmul': {
      const batch = w.batch ? [w.batch] : [];
      const a = floats([...batch, ...(w.transposeA ? [w.k, w.m] : [w.m, w.k])]);
      const b = floats([...batch, ...(w.transposeB ? [w.n, w.k] : [w.k, w.n])]);
      const exactInF16 = ({ data, shape }: typeof a) => ({ data: data.map((x) => Math.round(x * 2048) / 2048), shape });
      return w.f16 ? [a, b].map(exactInF16) : [a, b];
    }
    case 'int8':
      return [bytes([w.m, w.k]), { data: new Int8Array(randomBytes(w.k * w.n, random).buffer), shape: [w.k, w.n] }];
    case 'q4':
      return [floats([w.m, w.k]), bytes([w.n, w.k / Q4_BLOCK, Q4_BLOCK / 2]), floats([(w.n * w.k) / Q4_BLOCK], 0.1)];
    case 'softmax':
    case 'logSumExp':
    case 'gelu':
      return [floats(w.shape, 4)];
    case 'argmax':
    case 'topK':
      return [{ data: distinctValues(sizeOf(w.shape), random), shape: w.shape }];
    case 'gather': {
      const indices = Int32Array.from({ length: w.count }, () => random() * w.shape[w.axis]!);
      return [floats(w.shape), { data: indices, shape: [w.count] }];
    }
    case 'conv':
      return [floats([1, w.channels, w.height, w.width]), floats([w.channels, w.depthwise ? 1 : w.channels, 3, 3])];
    case 'minilm':
      return [];
    default:
      return operandShapes(w).map((shape) => floats(shape));
  }
}

/** Shuffled and without ties, which libraries break in different ways. */
function distinctValues(count: number, random: () => number): Float32Array<ArrayBuffer> {
  const values = new Float32Array(count);
  for (let i = 0; i < count; i++) {
    const other = Math.floor(random() * (i + 1));
    values[i] = values[other]!;
    values[other] = i / count - 0.5;
  }
  return values;
}

/** Token ids between [CLS] and [SEP]. The last sequence is always the same 16, so a longer batch has padding. */
export function makeTokens({ batch, tokens }: WorkloadOf<'minilm'>): number[][] {
  const random = seededRandom(1);
  const commonWord = () => 2000 + Math.floor(random() * 8000);
  const sequence = (length: number) => [101, ...Array.from({ length: length - 2 }, commonWord), 102];
  const last = sequence(16);
  return [...Array.from({ length: batch - 1 }, () => sequence(tokens)), last];
}

/** A matrix of `rows` rows, transposed. It moves an image between channels first and channels last. */
export function transposed(values: ArrayLike<number>, rows: number): Float32Array<ArrayBuffer> {
  const columns = values.length / rows;
  const result = new Float32Array(values.length);
  for (let i = 0; i < rows; i++) for (let j = 0; j < columns; j++) result[j * rows + i] = values[i * columns + j]!;
  return result;
}
