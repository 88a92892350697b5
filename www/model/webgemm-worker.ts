// Loads, runs and profiles one model with webgemm, and puts its errors in a visitor's words.
import { WebGemmError, type Context } from 'webgemm';
import { InferenceSession, Tensor, type UnsupportedModelError } from 'webgemm/onnx';
import { openContext, type Backend } from '../shared/backends.ts';
import type { Port } from './extents.ts';
import { makeFeeds, type InputPlan } from './inputs.ts';
import type { ModelFiles } from './model-files.ts';
import { Refusal } from './refusal.ts';
import { serve } from './remote.ts';
import { runFirst, timeRuns, type Run } from './runs.ts';

const WANTED_DATA = /keeps data in '(.*)', which externalData does not give$/s;

let context: Context;
let session: InferenceSession;
let run: Run;

/** A lost device is worth another try. */
const isLasting = (error: unknown): error is WebGemmError =>
  error instanceof WebGemmError && error.code !== 'device-lost';

/** A browser tells a file's name but not its folder, so that is learnt from the first path that the model asks for. */
async function createSession(files: ModelFiles, folder = '') {
  const externalData = files.data.map((data) => ({ path: folder + data.name, data }));
  try {
    return { created: await InferenceSession.create(files.model, { context, externalData }), externalData };
  } catch (error) {
    const wanted = isLasting(error) && WANTED_DATA.exec(error.message)?.[1];
    if (!wanted) throw error;
    const wantedFolder = wanted.slice(0, wanted.lastIndexOf('/') + 1);
    if (wantedFolder && !folder) return createSession(files, wantedFolder);
    throw new Refusal(`${files.model.name} keeps weights in another file. Drop or choose that too:`, {
      items: [wanted],
      wantsData: true,
    });
  }
}

function refuseModel({ name }: File, error: unknown): never {
  if (!isLasting(error)) throw error;
  const { missing } = error as Partial<UnsupportedModelError>;
  if (missing) throw new Refusal(`${name} does not run on webgemm, which lacks:`, { items: missing });
  throw new Refusal('This cannot be opened as an ONNX model.', { items: [error.message] });
}

function refuseInputs(error: unknown): never {
  if (!isLasting(error)) throw error;
  const isTooLarge = error.code === 'too-large' || error.code === 'out-of-memory';
  const advice = isTooLarge ? 'Try smaller extents.' : 'It may need other extents.';
  throw new Refusal(`The model loads, but did not run on these inputs. ${advice}`, { items: [error.message] });
}

/** Without a Float16Array, such a tensor holds bare bits, which the page can neither make nor compare. */
function checkHalves(ports: readonly Port[]): void {
  if ('Float16Array' in globalThis || ports.every(({ type }) => type !== 'float16')) return;
  throw new Refusal('The model loads, but to try its float16 inputs or outputs this page needs a newer browser.');
}

const service = {
  async load(files: ModelFiles, backend: Backend | 'auto') {
    context = await openContext(backend);
    const start = performance.now();
    const { created, externalData } = await createSession(files).catch((error) => refuseModel(files.model, error));
    const loadMs = performance.now() - start;
    session = created;
    const [inputs, outputs] = [session.inputMetadata as Port[], session.outputMetadata as Port[]];
    checkHalves([...inputs, ...outputs]);
    return { device: { backend: context.backend, info: context.info }, externalData, inputs, outputs, loadMs };
  },
  async runFirst(plan: InputPlan) {
    const feeds = makeFeeds(Tensor, plan);
    run = () => session.run(feeds);
    return runFirst(run).catch(refuseInputs);
  },
  time: (count: number) => timeRuns(run, count),
  memory: async () => context.memory().bytes,
  profile: () => context.profile(run),
};

export type WebGemmService = typeof service;
serve(service);
