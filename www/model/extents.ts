// Finds the extents that a model leaves free, and guesses a value for each from its name, or else from its place.
import type { InferenceSession } from 'webgemm/onnx';

export type Port = InferenceSession.TensorValueMetadata;

/** What an extent counts. `total` is a decoder's past and its new tokens together. */
const USUAL = {
  batch: 1,
  tokens: 16,
  past: 16,
  total: 17,
  channels: 3,
  pixels: 224,
  samples: 16_000,
  melBands: 80,
  melFrames: 3000,
  other: 16,
};
export type Role = keyof typeof USUAL;

export interface FreeExtent {
  readonly name: string;
  readonly role: Role;
  readonly initial: number;
  /** The extents that it most likely has to grow and shrink with. */
  readonly follows: readonly string[];
}

/** The first that matches counts. */
const ROLES_BY_NAME: [RegExp, Role][] = [
  [/total|past.*\+|\+.*past/i, 'total'],
  [/encoder/i, 'other'],
  [/past|cache/i, 'past'],
  [/batch|^[nb]$/i, 'batch'],
  [/channel|^c$/i, 'channels'],
  [/height|width|^[hw]$/i, 'pixels'],
  [/samples/i, 'samples'],
  [/seq|token/i, 'tokens'],
];

/** Inputs that have a value for each of another input's tokens. */
const BESIDE_TOKENS = /mask|type_ids|segment|position/i;

/** An extent that the file does not name goes by its place. */
export const extentName = ({ name, shape }: Port, axis: number) => String(shape[axis] || `${name}, axis ${axis}`);

const isCache = ({ name, shape }: Port) => /past|cache/i.test(name) && shape.length >= 3;
const holdsIds = ({ type }: Port) => type === 'int64' || type === 'int32';

function roleByPlace(port: Port, axis: number, isDecoder: boolean): Role {
  const { name, shape } = port;
  const isLast = axis === shape.length - 1;
  if (axis === 0 && (!isLast || /len/i.test(name))) return 'batch';
  if (/encoder/i.test(name)) return 'other';
  if (isCache(port)) return axis === shape.length - 2 ? 'past' : 'other';
  if (isDecoder && isLast && /mask/i.test(name)) return 'total';
  if (/pixel_mask/i.test(name)) return 'pixels';
  if (holdsIds(port) || BESIDE_TOKENS.test(name)) return 'tokens';
  if (shape.length === 4) return axis === 1 && shape[3] !== 3 && shape[3] !== 1 ? 'channels' : 'pixels';
  return 'other';
}

/** Models of speech call their extents sequences, but need far more than a sentence's length. */
function roleInSound({ name, shape }: Port, axis: number): Role | undefined {
  if (name === 'input_features' && shape.length === 3) return (['batch', 'melBands', 'melFrames'] as const)[axis];
  return /input_values|audio|wave/i.test(name) && axis === 1 && shape.length === 2 ? 'samples' : undefined;
}

function roleOf(port: Port, axis: number, isDecoder: boolean): Role {
  const byName = ROLES_BY_NAME.find(([pattern]) => pattern.test(String(port.shape[axis])))?.[1];
  return roleInSound(port, axis) ?? byName ?? roleByPlace(port, axis, isDecoder);
}

/** Each free extent once, with the input that says most about it: a mask only mirrors another input. */
function placesOf(inputs: readonly Port[]): Map<string, { port: Port; axis: number }> {
  const mirrors = inputs.filter(({ name }) => BESIDE_TOKENS.test(name));
  const places = new Map<string, { port: Port; axis: number }>();
  for (const port of [...inputs.filter((input) => !mirrors.includes(input)), ...mirrors]) {
    for (const [axis, extent] of port.shape.entries()) {
      const name = extentName(port, axis);
      if (typeof extent === 'string' && !places.has(name)) places.set(name, { port, axis });
    }
  }
  return places;
}

export function freeExtentsOf(inputs: readonly Port[]): FreeExtent[] {
  const isDecoder = inputs.some(isCache);
  // A decoder is tried on one step: a new token after its past.
  const usual = { ...USUAL, tokens: isDecoder ? 1 : USUAL.tokens };
  const extents = [...placesOf(inputs)].map(([name, { port, axis }]) => ({
    name,
    port,
    role: roleOf(port, axis, isDecoder),
  }));
  const firstOf = (role: Role) => extents.find((extent) => extent.role === role)?.name;

  function leadersOf({ name, port, role }: (typeof extents)[number]): string[] {
    const [past, tokens, first] = [firstOf('past'), firstOf('tokens'), firstOf(role)!];
    if (role === 'total') return [past, tokens].filter((leader) => leader !== undefined);
    const isShared = role === 'batch' || role === 'past' || (role === 'tokens' && BESIDE_TOKENS.test(port.name));
    return isShared && first !== name ? [first] : [];
  }

  return extents.map((extent) => {
    const { name, role } = extent;
    const initial = role === 'total' && !isDecoder ? usual.tokens : usual[role];
    return { name, role, initial, follows: leadersOf(extent) };
  });
}
