// `--onnx`: races the entrants on each real model, on each host.
import { mkdir, readFile, rm, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Host } from '../hosts/service.ts';
import type { Backend } from '../libraries/library.ts';
import type { Effort } from '../measure/timing.ts';
import { REAL_MODELS, type RealName } from './catalog.ts';
import { entrantsOf, GRAPH_FILE, WEIGHTS_FILE } from './entrants/entrant.ts';
import { graphFile, locate, MINILM_WEIGHTS } from './files.ts';
import { race, type RealOutcomes } from './race.ts';

export interface OnnxPlan {
  backend: Backend;
  models: RealName[];
  /** The folder of the exported models. */
  exported: string;
  withPeer: boolean;
  effort: Effort;
}

export interface OnnxResult {
  title: string;
  outcomes: RealOutcomes;
}

export interface OnnxRun {
  backend: Backend;
  threads?: number;
  hardware: string;
  command: string;
  models: OnnxResult[];
}

async function link(file: string, place: string): Promise<void> {
  await mkdir(dirname(place), { recursive: true });
  await rm(place, { force: true });
  await symlink(file, place);
  // Otherwise only the first entrant's cold start would wait for the disk.
  await readFile(place);
}

/** `folder` is that of the hosts' models. */
export async function measureRealModels(
  folder: string,
  venues: { host: Host; run: OnnxRun }[],
  { backend, models, exported, withPeer, effort }: OnnxPlan,
  onResult: (result: OnnxResult) => unknown,
): Promise<void> {
  // All at the start, so that a missing one does not end a long run.
  for (const name of models) await locate(REAL_MODELS[name], exported);
  for (const name of models) {
    const model = REAL_MODELS[name];
    await link(await graphFile(model, exported, folder), join(folder, GRAPH_FILE));
    if (model.handWritten) await link(await locate(MINILM_WEIGHTS, exported), join(folder, WEIGHTS_FILE));
    const field = { model: name, entrants: entrantsOf(model, backend, withPeer), backend, effort };
    for (const { host, run } of venues) {
      run.models.push({ title: model.title, outcomes: await race(host, field) });
      await onResult(run.models.at(-1)!);
    }
  }
}
