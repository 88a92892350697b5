// The script of each process that node.ts starts for wasm. Its arguments are the folder of the models and the threads.
import { modelAccess } from '../models/files.ts';
import { answerParent } from './answer-parent.ts';
import { createService } from './service.ts';

const [folder, threads] = process.argv.slice(2);
// No peer runs here, so none of their modules is needed.
const environment = {
  backend: 'wasm',
  threads: Number(threads),
  modules: '',
  ...modelAccess(folder!),
} as const;
answerParent(
  createService(environment, () => Promise.reject(new Error("wasm's limits are measured in Chromium only"))),
);
