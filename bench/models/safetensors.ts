// Writes f32 tensors as a safetensors file, which examples/safetensors.ts reads.
import type { Parameter } from '../../examples/safetensors.ts';

export function encodeSafetensors(parameters: [name: string, Parameter][]): Uint8Array<ArrayBuffer> {
  let end = 0;
  const entries = parameters.map(([name, { shape, data }]) => {
    return [name, { dtype: 'F32', shape, data_offsets: [end, (end += data.byteLength)] }];
  });
  const json = JSON.stringify(Object.fromEntries(entries));
  const header = new TextEncoder().encode(json.padEnd(8 * Math.ceil(json.length / 8)));

  const file = new Uint8Array(8 + header.length + end);
  new DataView(file.buffer).setBigUint64(0, BigInt(header.length), true);
  file.set(header, 8);
  let offset = 8 + header.length;
  for (const [, { data }] of parameters) {
    new Float32Array(file.buffer, offset).set(data);
    offset += data.byteLength;
  }
  return file;
}
