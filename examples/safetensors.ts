// Finds the f32 tensors of a safetensors file: an 8-byte length, a JSON header of that length, then the data.
export interface Parameter {
  data: Float32Array;
  shape: number[];
}

type Header = Record<string, { dtype: string; shape: number[]; data_offsets: [number, number] } | undefined>;

/** Whether the file starts as one must: with a length under 4 GB, then the header's brace. */
export function isSafetensors(file: ArrayBuffer): boolean {
  return file.byteLength > 8 && new DataView(file).getUint32(4) === 0 && new Uint8Array(file)[8] === 0x7b;
}

/** A function that gives each tensor by its name. */
export function openSafetensors(file: ArrayBuffer): (name: string) => Parameter {
  if (!isSafetensors(file)) throw new Error('This is not a safetensors file');
  const headerBytes = Number(new DataView(file).getBigUint64(0, true));
  if (8 + headerBytes > file.byteLength) throw new Error("The model's file ends before its header does");
  const header: Header = JSON.parse(new TextDecoder().decode(new Uint8Array(file, 8, headerBytes)));
  return (name) => {
    const entry = header[name];
    if (entry?.dtype !== 'F32') throw new Error(`The model has no f32 tensor named ${name}`);
    const [start, end] = entry.data_offsets.map((offset) => 8 + headerBytes + offset) as [number, number];
    if (end > file.byteLength) throw new Error(`The model's file ends before ${name} does`);
    // A Float32Array can only view the file at a multiple of 4 bytes.
    const data =
      start % 4 ? new Float32Array(file.slice(start, end)) : new Float32Array(file, start, (end - start) / 4);
    return { data, shape: entry.shape };
  };
}
