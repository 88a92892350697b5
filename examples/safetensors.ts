// Finds the f32 tensors of a safetensors file: an 8-byte length, a JSON header of that length, then the data.
export interface Parameter {
  data: Float32Array;
  shape: number[];
}

type Header = Record<string, { dtype: string; shape: number[]; data_offsets: [number, number] } | undefined>;

/** A function that gives each tensor by its name. */
export function openSafetensors(file: ArrayBuffer): (name: string) => Parameter {
  const headerBytes = Number(new DataView(file).getBigUint64(0, true));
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
