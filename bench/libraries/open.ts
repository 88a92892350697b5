// Opens a library by name. Each one loads only when it is opened.
import { withCoreCount, type Environment, type Library, type LibraryName } from './library.ts';

const ADAPTERS = {
  webgemm: () => import('./webgemm.ts'),
  onnxruntime: () => import('./onnxruntime.ts'),
  tfjs: () => import('./tfjs.ts'),
  // It sizes its pool as it is imported.
  jax: ({ threads }: Environment) => withCoreCount(threads, () => import('./jax.ts')),
};

/** A peer's thread count is global and set once, so a page can open it for one count only. */
export async function openLibrary(name: LibraryName, environment: Environment): Promise<Library> {
  return (await ADAPTERS[name](environment)).open(environment);
}
