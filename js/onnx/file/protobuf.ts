// Decodes protobuf messages by a schema. It checks each length first, which the library's reader does not.
import { PbfReader } from 'pbf';

/** Lists of fixed-size numbers stay bytes, since they may be a model's weights. */
type Scalar = 'int' | 'float' | 'string' | 'bytes' | 'fixed32' | 'fixed64';
type Field = readonly [name: string, kind: Scalar | (() => Schema), repeated?: 'repeated'];
export type Schema = Readonly<Record<number, Field>>;

/** How deep messages may lie within each other. A graph in an If or a Loop takes three levels. */
const MAX_DEPTH = 100;

const WIRE = { varint: 0, fixed64: 1, delimited: 2, fixed32: 5 };
const WIRE_OF_NUMBERS: Partial<Record<Scalar, number>> = { ...WIRE, int: WIRE.varint, float: WIRE.fixed32 };

class Decoder {
  readonly #reader: PbfReader;

  constructor(bytes: Uint8Array) {
    this.#reader = new PbfReader(bytes);
  }

  message(schema: Schema, end: number, depth: number): Record<string, unknown> {
    if (depth > MAX_DEPTH) throw new Error(`its messages are nested more than ${MAX_DEPTH} deep`);
    const message: Record<string, unknown> = {};
    for (const [name, , repeated] of Object.values(schema)) if (repeated) message[name] = [];
    const reader = this.#reader;
    while (reader.pos < end) {
      const tag = reader.readVarint();
      const [field, wire] = [schema[Math.floor(tag / 8)], tag % 8];
      if (tag < 8) throw new Error(`there is no field before byte ${reader.pos}`);
      if (field) this.#field(message, field, wire, end, depth);
      else reader.skip(wire);
      if (!(reader.pos <= end)) throw new Error(`a field ends at byte ${reader.pos}, but its message at byte ${end}`);
    }
    return message;
  }

  #field(message: Record<string, unknown>, [name, kind, repeated]: Field, wire: number, end: number, depth: number) {
    const reader = this.#reader;
    const store = (value: unknown) => (repeated ? (message[name] as unknown[]).push(value) : (message[name] = value));
    if (wire === WIRE_OF_NUMBERS[kind as Scalar]) return void store(this.#number(kind as Scalar));
    const isNumber = typeof kind === 'string' && kind in WIRE_OF_NUMBERS;
    if (wire !== WIRE.delimited || (isNumber && !repeated)) {
      throw new Error(`the field ${name} has the wire type ${wire}, before byte ${reader.pos}`);
    }

    const start = reader.pos;
    const stop = reader.readVarint() + reader.pos;
    if (stop > end) throw new Error(`the field ${name} would end at byte ${stop}, but there are only ${end}`);
    if (typeof kind === 'function') return void store(this.message(kind(), stop, depth + 1));
    if (kind === 'int' || kind === 'float') {
      while (reader.pos < stop) store(this.#number(kind));
      return;
    }
    reader.pos = start;
    store(kind === 'string' ? reader.readString() : reader.readBytes());
  }

  #number(kind: Scalar): number | Uint8Array {
    const reader = this.#reader;
    if (kind === 'int') return reader.readVarint(true);
    if (kind === 'float') return reader.readFloat();
    return reader.buf.subarray(reader.pos, (reader.pos += kind === 'fixed32' ? 4 : 8));
  }
}

/** Throws a plain Error that says what is wrong. The result's bytes are views of `bytes`. */
export function decode<Message>(schema: Schema, bytes: Uint8Array): Message {
  return new Decoder(bytes).message(schema, bytes.length, 0) as Message;
}
