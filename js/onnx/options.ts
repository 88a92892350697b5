// Reads the arguments of `create`. Each option is honoured, refused, or known to have no effect on the results.
import type { Context } from 'webgemm';
import { bytesOf } from '../arrays.js';
import * as check from '../check.js';
import { checkSource } from '../sources/sources.js';
import type { Source } from '../sources/types.js';
import type { Backend } from './contexts.js';
import type { ExternalFile } from './file/locations.js';

const HONOURED = [
  'context',
  'executionProviders',
  'externalData',
  'freeDimensionOverrides',
  'preferredOutputLocation',
] as const;

/** They steer ONNX Runtime's own optimizer, memory, threads and logs. */
const WITHOUT_EFFECT = [
  'graphOptimizationLevel',
  'enableGraphCapture',
  'enableCpuMemArena',
  'enableMemPattern',
  'executionMode',
  'intraOpNumThreads',
  'interOpNumThreads',
  'logId',
  'logSeverityLevel',
  'logVerbosityLevel',
  'profileFilePrefix',
  'extra',
] as const;

/** Each with the reason. */
const REFUSED = {
  enableProfiling: "a context's profile() takes its place",
  optimizedModelFilePath: 'no optimized model is written',
  epContextDataRead: "ONNX Runtime's compiled models cannot be run",
};

export interface Settings {
  source: Source;
  context: Context | undefined;
  /** In order of preference. None means the faster that works. */
  backends: Backend[];
  externalData: ExternalFile[];
  freeDimensions: Map<string, number>;
  /** Whether an output is to stay on the device. It is undefined for one that the options do not place. */
  staysOnDevice(output: string): boolean | undefined;
}

const BACKENDS = new Map<unknown, Backend>([
  ['webgpu', 'webgpu'],
  ['wasm', 'wasm'],
  ['cpu', 'wasm'],
]);

const array = check.checker<unknown[]>('an array', Array.isArray);
const string = check.checker<string>('a string', (value) => typeof value === 'string');
const extent = check.checker<number>(
  'an integer that is not negative',
  (value) => Number.isInteger(value) && (value as number) >= 0,
);
const location = check.oneOf('cpu', 'cpu-pinned', 'gpu-buffer');
export const context = check.checker<Context>(
  'a Context',
  (value) => typeof (Object(value) as Context).compile === 'function',
);

const mapOf =
  <T>(item: check.Check<T>): check.Check<Map<string, T>> =>
  (name, value) =>
    new Map(Object.entries(check.record(name, value)).map(([key, each]) => [key, item(`${name}.${key}`, each)]));

function providerName(provider: unknown, i: number): string {
  if (typeof provider === 'string') return provider;
  const { name, device } = check.record(`executionProviders[${i}]`, provider);
  check.absent(`executionProviders[${i}].device`, device, 'webgemm makes its own; await env.webgpu.device');
  return string(`executionProviders[${i}].name`, name);
}

/** As in onnxruntime-web, a provider that is not there is passed over, so long as one is. */
function backendsOf(providers: unknown = []): Backend[] {
  const names = array('executionProviders', providers).map(providerName);
  const backends = names.flatMap((name) => BACKENDS.get(name) ?? []);
  if (names.length === 0 || backends.length > 0) return backends;
  throw check.invalid('executionProviders', names, "a list with 'webgpu' or 'wasm' in it");
}

function externalFileOf(value: unknown, i: number): ExternalFile {
  if (typeof value === 'string') return { path: value, data: value };
  const { path, data } = check.record(`externalData[${i}]`, value);
  return { path: string(`externalData[${i}].path`, path), data: checkSource(`externalData[${i}].data`, data) };
}

/** Names that the model lacks are passed over, as in onnxruntime-web. Transformers.js relies on that. */
function placementOf(given: unknown): Settings['staysOnDevice'] {
  const name = 'preferredOutputLocation';
  const forAll = typeof given === 'string' ? location(name, given) : undefined;
  const byName = forAll ? undefined : check.optional(mapOf(location), name, given);
  return (output) => {
    const place = forAll ?? byName?.get(output);
    return place && place === 'gpu-buffer';
  };
}

function settingsOf(source: Source, options: unknown): Settings {
  const given = options === undefined ? {} : check.record('options', options);
  for (const [name, reason] of Object.entries(REFUSED)) check.absent(name, given[name] || undefined, reason);
  const rest = Object.fromEntries(Object.entries(given).filter(([name]) => !Object.hasOwn(REFUSED, name)));
  const known = check.options(rest, [...HONOURED, ...WITHOUT_EFFECT]);
  return {
    source,
    context: check.optional(context, 'context', known.context),
    backends: backendsOf(known.executionProviders),
    externalData: (check.optional(array, 'externalData', known.externalData) ?? []).map(externalFileOf),
    freeDimensions: check.optional(mapOf(extent), 'freeDimensionOverrides', known.freeDimensionOverrides) ?? new Map(),
    staysOnDevice: placementOf(known.preferredOutputLocation),
  };
}

function partOf(buffer: unknown, byteOffset: unknown, byteLength: unknown): Uint8Array {
  const bytes = bytesOf('model', buffer);
  const start = extent('byteOffset', byteOffset);
  const end = byteLength === undefined ? bytes.length : start + extent('byteLength', byteLength);
  if (start <= end && end <= bytes.length) return bytes.subarray(start, end);
  throw check.invalid('the range of bytes', [start, end], `within the buffer's ${bytes.length}`);
}

/** For either form: a model and options, or a buffer, an offset, a length and options. */
export function readArguments([model, second, third, fourth]: readonly unknown[]): Settings {
  if (typeof second === 'number') return settingsOf(partOf(model, second, third), fourth);
  return settingsOf(checkSource('model', model), second);
}
