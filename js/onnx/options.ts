// Reads onnxruntime-web's options. Each is honoured, refused, or known to have no effect on the results.
import type { Context } from 'webgemm';
import * as check from '../check.js';
import { checkSource } from '../sources/sources.js';
import type { ExternalFile } from './file/external.js';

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
  'extra',
] as const;
const RUN_OPTIONS_WITHOUT_EFFECT = ['logSeverityLevel', 'logVerbosityLevel', 'tag', 'extra'] as const;
const HONOURED = [
  'context',
  'executionProviders',
  'externalData',
  'freeDimensionOverrides',
  'preferredOutputLocation',
] as const;

export type Backend = Context['backend'];
export type Location = 'cpu' | 'gpu-buffer';

export interface Settings {
  context: Context | undefined;
  /** In order of preference. None means the faster that works. */
  backends: Backend[];
  externalData: ExternalFile[];
  freeDimensions: Map<string, number>;
  /** One for all outputs, or one for each that is named. */
  locations: Location | Map<string, Location> | undefined;
}

const BACKENDS: Record<string, Backend | undefined> = { webgpu: 'webgpu', wasm: 'wasm', cpu: 'wasm' };

const array = check.checker<unknown[]>('an array', Array.isArray);
const string = check.checker<string>('a string', (value) => typeof value === 'string');
const extent = check.checker<number>(
  'an integer that is not negative',
  (value) => Number.isInteger(value) && (value as number) >= 0,
);
const location = check.oneOf('cpu', 'gpu-buffer');
export const context = check.checker<Context>(
  'a Context',
  (value) => typeof (Object(value) as Context).compile === 'function',
);

/** As in onnxruntime-web, a provider that is not there is passed over, so long as one is. */
function backendsOf(name: string, value: unknown): Backend[] {
  const names = array(name, value).map((provider) => String((Object(provider) as { name?: string }).name ?? provider));
  const backends = names.flatMap((each) => (Object.hasOwn(BACKENDS, each) ? BACKENDS[each]! : []));
  if (names.length > 0 && backends.length === 0)
    throw check.invalid(name, names, "a list with 'webgpu' or 'wasm' in it");
  return backends;
}

function externalFileOf(value: unknown, i: number): ExternalFile {
  if (typeof value === 'string') return { path: value, data: value };
  const { path, data } = check.options(value, ['path', 'data'], `externalData[${i}]`);
  return { path: string(`externalData[${i}].path`, path), data: checkSource(`externalData[${i}].data`, data) };
}

const mapOf =
  <T>(item: check.Check<T>): check.Check<Map<string, T>> =>
  (name, value) =>
    new Map(Object.entries(check.record(name, value)).map(([key, each]) => [key, item(`${name}.${key}`, each)]));

export function readOptions(options: unknown): Settings {
  const given = check.options(options, [...HONOURED, ...WITHOUT_EFFECT, 'enableProfiling']);
  if (given.enableProfiling)
    throw check.invalid('enableProfiling', given.enableProfiling, "false; use the context's profile()");
  const locations = typeof given.preferredOutputLocation === 'string' ? location : mapOf(location);
  return {
    context: check.optional(context, 'context', given.context),
    backends: check.optional(backendsOf, 'executionProviders', given.executionProviders) ?? [],
    externalData: (check.optional(array, 'externalData', given.externalData) ?? []).map(externalFileOf),
    freeDimensions: check.optional(mapOf(extent), 'freeDimensionOverrides', given.freeDimensionOverrides) ?? new Map(),
    locations: check.optional<Settings['locations']>(
      locations,
      'preferredOutputLocation',
      given.preferredOutputLocation,
    ),
  };
}

export function checkRunOptions(options: unknown): void {
  const { terminate } = check.options(options, [...RUN_OPTIONS_WITHOUT_EFFECT, 'terminate']);
  if (terminate) throw check.invalid('terminate', terminate, 'false, since a run cannot be stopped');
}
