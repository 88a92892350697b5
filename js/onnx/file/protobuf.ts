// Decodes protobuf messages by a schema. It checks each length first, which the library's reader does not.
import { PbfReader } from 'pbf';
import { WebGemmError } from 'webgemm';
import { reasonOf } from '../../platform.js';
import { failure, limited } from '../../sources/failure.js';
import { LIMITS } from './limits.js';

/** Lists of fixed-size numbers stay bytes, since they may be a model's weights. */
type Scalar = 'int' | 'float' | 'string' | 'bytes' | 'fixed32' | 'fixed64';
type Field = readonly [name: string, kind: Scalar | (() => Schema), repeated?: 'repeated'];
export type Schema = Readonly<Record<number, Field>>;

type Message = Record<string, unknown>;

const WIRE = { varint: 0, fixed64: 1, delimited: 2, fixed32: 5 };
const WIRE_OF_NUMBERS: Partial<Record<Scalar, number>> = { ...WIRE, int: WIRE.varint, float: WIRE.fixed32 };

const lists = new WeakMap<Schema, string[]>();

/** The names of the repeated fields. */
function listsOf(schema: Schema): string[] {
  if (!lists.has(schema))
    lists.set(
      schema,
      Object.values(schema).flatMap(([name, , repeated]) => (repeated ? name : [])),
    );
  return lists.get(schema)!;
}

class Decoder {
  readonly #reader: PbfReader;
  readonly #file: string;
  #depth = 0;
  #fields = 0;
  #numbers = 0;

  constructor(bytes: Uint8Array, file: string) {
    this.#reader = new PbfReader(bytes);
    this.#file = file;
  }

  message(schema: Schema, end: number): Message {
    limited(this.#file, 'the depth of its messages', ++this.#depth, LIMITS.messageDepth);
    const message: Message = {};
    for (const name of listsOf(schema)) message[name] = [];
    const reader = this.#reader;
    while (reader.pos < end) {
      const tag = reader.readVarint();
      const [field, wire] = [schema[Math.floor(tag / 8)], tag % 8];
      if (tag < 8) throw new Error(`there is no field before byte ${reader.pos}`);
      if (field) this.#field(message, field, wire, end);
      else reader.skip(wire);
      if (!(reader.pos <= end)) throw new Error(`a field ends at byte ${reader.pos}, but its message at byte ${end}`);
    }
    this.#depth--;
    return message;
  }

  #field(message: Message, field: Field, wire: number, end: number): void {
    const [name, kind, repeated] = field;
    const reader = this.#reader;
    const wireOfNumber = WIRE_OF_NUMBERS[kind as Scalar];
    if (wire === wireOfNumber) return this.#store(message, field, this.#number(kind as Scalar));
    if (wire !== WIRE.delimited || (wireOfNumber !== undefined && !repeated)) {
      throw new Error(`the field ${name} has the wire type ${wire}, before byte ${reader.pos}`);
    }

    const start = reader.pos;
    const stop = reader.readVarint() + reader.pos;
    if (stop > end) throw new Error(`the field ${name} would end at byte ${stop}, but there are only ${end}`);
    if (typeof kind === 'function') return this.#store(message, field, this.message(kind(), stop));
    if (kind === 'int' || kind === 'float') {
      while (reader.pos < stop) this.#store(message, field, this.#number(kind));
      if (reader.pos > stop) throw new Error(`the list ${name} ends within a number, at byte ${stop}`);
      return;
    }
    reader.pos = start;
    this.#store(message, field, kind === 'string' ? reader.readString() : reader.readBytes());
  }

  #number(kind: Scalar): number | Uint8Array {
    const reader = this.#reader;
    if (kind === 'int') return reader.readVarint(true);
    if (kind === 'float') return reader.readFloat();
    return reader.buf.subarray(reader.pos, (reader.pos += kind === 'fixed32' ? 4 : 8));
  }

  #store(message: Message, [name, , repeated]: Field, value: unknown): void {
    const length = repeated ? (message[name] as unknown[]).push(value) : 1;
    if (!repeated) message[name] = value;
    if (typeof value === 'number') {
      limited(this.#file, 'the count of its listed numbers', ++this.#numbers, LIMITS.numbers);
    } else {
      limited(this.#file, 'the number of its fields', ++this.#fields, LIMITS.fields);
      limited(this.#file, `the number of ${name}`, length, LIMITS.entries);
    }
  }
}

/** The result's bytes are views of `bytes`. */
export function decode<Result>(schema: Schema, bytes: Uint8Array, file: string): Result {
  try {
    return new Decoder(bytes, file).message(schema, bytes.length) as Result;
  } catch (cause) {
    if (cause instanceof WebGemmError) throw cause;
    throw failure(file, `is cut short, damaged or not an ONNX model: ${reasonOf(cause)}`, cause);
  }
}
