// `--llm`: writes each model's files, and races the engines on it, on each host.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { MODEL_CACHE } from '../../scripts/models.ts';
import type { Host } from '../hosts/service.ts';
import type { Backend } from '../libraries/library.ts';
import type { Effort } from '../measure/timing.ts';
import { ENGINES, GGUF_FILE, onnxFileOf, WLLAMA_VERSIONS, type EngineName } from './engines/engine.ts';
import { Native } from './engines/native.ts';
import { MODELS, type ModelName } from './models/catalog.ts';
import { writeGguf } from './models/gguf.ts';
import type { Llama } from './models/llama.ts';
import { writeOnnx } from './models/onnx.ts';
import { Race } from './race.ts';
import type { LlmResult, LlmRow, LlmRun } from './rows.ts';

export interface LlmPlan {
  backend: Backend;
  models: ModelName[];
  rows: LlmRow[];
  peers: EngineName[];
  llamaBench?: string;
  effort: Effort;
}

/** A host, and the run that takes what is found on it. */
export interface Venue {
  host: Host;
  run: LlmRun;
}

/** The folder of the package. It is installed on first use, since nothing else needs its two versions. */
function installWllama(version: string): string {
  const prefix = join(MODEL_CACHE, '..', 'peers', `wllama-${version}`);
  const folder = join(prefix, 'node_modules', '@wllama', 'wllama');
  const install = ['install', '--prefix', prefix, '--ignore-scripts', '--no-audit', `@wllama/wllama@${version}`];
  if (!existsSync(folder)) execFileSync('npm', install, { stdio: ['ignore', 'ignore', 'inherit'] });
  return folder;
}

async function writeFiles(folder: string, model: Llama, backend: Backend, peers: EngineName[]): Promise<void> {
  await rm(join(folder, 'llm'), { recursive: true, force: true });
  await mkdir(join(folder, 'llm'));
  writeGguf(join(folder, GGUF_FILE), model);
  for (const name of peers) {
    const { onnx } = ENGINES[name];
    if (onnx) writeOnnx(join(folder, onnxFileOf(name)), model, onnx);
    else await symlink(installWllama(WLLAMA_VERSIONS[backend]), join(folder, 'llm', 'wllama'));
  }
}

/** `folder` is that of the hosts' models. */
export async function measureLlms(
  folder: string,
  venues: Venue[],
  { backend, models, rows, peers: asked, llamaBench, effort }: LlmPlan,
  onResult: (result: LlmResult) => unknown,
): Promise<void> {
  for (const { title, make, tooLargeForPeers } of models.map((name) => MODELS[name])) {
    const [model, peers] = [await make(), tooLargeForPeers ? [] : asked];
    await writeFiles(folder, model, backend, peers);
    for (const { host, run } of venues) {
      const native = llamaBench ? new Native(llamaBench, join(folder, GGUF_FILE), run.threads) : undefined;
      const race = new Race({ model, engines: ['webgemm', ...peers], native, onGpu: backend === 'webgpu', effort });
      try {
        await race.open(host);
        for (const row of rows) {
          run.results.push({ model: title, row, outcomes: await race.run(row) });
          Object.assign(run.libraries, race.descriptions);
          await onResult(run.results.at(-1)!);
        }
      } finally {
        await race.close();
      }
    }
  }
}
