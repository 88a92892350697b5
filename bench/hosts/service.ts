// What a page or a child process does for bench/main.ts, and how it is called from there.
import type { Environment, LibraryName } from '../libraries/library.ts';
import { engineService } from '../llm/engines/meter.ts';
import { measureMachine, type Probes } from '../machine/limits.ts';
import { Runner } from '../measure/runner.ts';
import { clock, type Effort } from '../measure/timing.ts';
import { realModelService } from '../onnx/meter.ts';
import type { Yardstick } from '../shapes/families.ts';
import type { ShapeMeter } from '../shapes/meter.ts';
import type { SingleWorkload, Workload } from '../workloads/workloads.ts';

export type Service = ReturnType<typeof createService>;

/** A service in a page or process of its own, which `close` ends. */
export type Remote = Service & { close(): Promise<void> };

export interface Host {
  /** The browser or runtime, in words. */
  description: string;
  /** `isolated` says whether a page gets the headers that allow threads. */
  start(isolated?: boolean): Promise<Remote>;
  close(): Promise<void>;
}

/** How to give webgemm other defaults than its own. */
export interface Setup extends Pick<Environment, 'tuning'> {
  /** On a GPU: hides the adapter's vendor. */
  unknownVendor?: true;
}

/** Lends `use` a fresh page or process in which webgemm is open. */
export async function withWebgemm<T>(host: Host, setup: Setup, use: (remote: Remote) => Promise<T>): Promise<T> {
  const remote = await host.start();
  try {
    await remote.open('webgemm', setup);
    return await use(remote);
  } finally {
    await remote.close();
  }
}

export function createService(environment: Environment, openProbes: () => Promise<Probes>) {
  let runner: Runner;
  let shapes: ShapeMeter;
  const open = async (name: LibraryName, { tuning }: Setup = {}) => {
    runner = await Runner.open(name, { ...environment, tuning });
    return runner.library.description;
  };
  return {
    open,
    tune: async () => runner.library.tune?.(),
    variants: async () => runner.library.variants?.(),
    force: async (family: string, variant: string) => runner.library.force?.(family, variant),
    settings: (w: Workload) => runner.settings(w),
    load: (w: Workload) => runner.load(w),
    warmUp: (w: Workload, effort: Effort) => runner.warmUp(w, effort),
    traffic: (w: Workload) => runner.traffic(w),
    time: (w: Workload, calls: number) => runner.time(w, calls),
    unload: (w: Workload) => runner.unload(w),
    longestTask: (w: Workload) => runner.longestTask(w),
    reservedBytes: async () => runner.library.reservedBytes?.(),
    /** In place of `open`: the time from importing the library to having read the row's first result. */
    async coldStart(name: LibraryName, w: Workload) {
      let outputs = null as number[] | null;
      const ms = await clock(async () => {
        await open(name);
        outputs = await runner.load(w);
      });
      return { ms, outputs };
    },
    // Imported on demand, since a cold start must find webgemm unloaded.
    measureCompiled: async (effort: Effort) =>
      (await import('../measure/compiled.ts')).measureCompiled(environment, effort),
    /** In place of `open`, for `measureShape`. */
    async openShapes(values: number) {
      shapes = await (await import('../shapes/meter.ts')).ShapeMeter.open(environment, values);
    },
    measureShape: (w: SingleWorkload, against: Yardstick, effort: Effort) => shapes.measure(w, against, effort),
    ...engineService(environment),
    ...realModelService(environment),
    measureMachine: async (gemvs: Workload[], effort: Effort) => measureMachine(await openProbes(), gemvs, effort),
  };
}

export interface Call {
  method: keyof Service;
  args: unknown[];
}

export function answer(service: Service, { method, args }: Call): Promise<unknown> {
  return Reflect.apply(service[method], service, args);
}

/** A service whose every method goes through `send`. */
export function remote(send: (call: Call) => Promise<unknown>, close: () => Promise<void>): Remote {
  // Without a `then` of undefined, `await` would take the proxy for a promise.
  const local: Record<string, unknown> = { close, then: undefined }; // oxlint-disable-line no-thenable
  const get = (_: unknown, method: keyof Service) =>
    method in local ? local[method] : (...args: unknown[]) => send({ method, args });
  return new Proxy({}, { get }) as Remote;
}
