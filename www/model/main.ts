// The page that tries a visitor's model: takes its files, and runs it whenever they, the extents or the back end change.
import type { Job, Report } from '../shared/activity.ts';
import { factList, limitBackends, noteList, probe, type Backend, type Device } from '../shared/backends.ts';
import { bringIntoView, byId, choice, choose, element } from '../shared/dom.ts';
import { download } from '../shared/download.ts';
import { watchFiles } from '../shared/files.ts';
import { showFrame } from '../shared/frame.ts';
import { cancellableActivity } from './cancellable.ts';
import { ExtentFields } from './extent-fields.ts';
import { sortFiles, withData } from './model-files.ts';
import { offerComparison, stopComparison } from './peer-card.ts';
import { Refusal } from './refusal.ts';
import { withWorkers } from './remote.ts';
import { showPorts, showTrial } from './show-model.ts';
import { loadModel, runTrial } from './trial.ts';

const SAMPLE = {
  title: 'the sample',
  url: 'https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model_quantized.onnx',
  bytes: 23e6,
};

const [backendSwitch, status, problem, results] = [byId('backend'), byId('status'), byId('problem'), byId('results')];
const picker = byId<HTMLInputElement>('files');
const activity = cancellableActivity(byId('activity'), byId('cancel'), (hadFocus) => {
  results.inert = false;
  if (hadFocus) byId(fields ? 'run' : 'pick').focus({ preventScroll: true });
  const succeeded = byId('activity').dataset.state === 'done' && problem.hidden;
  bringIntoView(succeeded ? byId('outcome') : status);
});

let given: readonly File[] = [];
let wantsData = false;
/** Undefined until the model has loaded. */
let fields: ExtentFields | undefined;

function showDevice({ backend, info }: Device): void {
  choose(backendSwitch, backend);
  byId('device').replaceChildren(factList(info), noteList(info.notes));
}

const chosenBackend = () => (choice(backendSwitch) as Backend) || 'auto';

/** For when there is no trial to tell. If the back end does not start, the first trial says why. */
async function describeBackend(): Promise<void> {
  const asked = chosenBackend();
  const device = await probe(asked).catch(() => undefined);
  if (device && asked === chosenBackend()) showDevice(device);
}

function showRefusal({ message, details }: Refusal): void {
  const { items = [] } = details;
  wantsData = details.wantsData ?? false;
  const list = element('ul', { hidden: items.length === 0 }, ...items.map((item) => element('li', {}, item)));
  problem.replaceChildren(element('p', {}, message), list);
  problem.hidden = false;
}

async function tryModel(signal: AbortSignal, report: Report): Promise<void> {
  // Read first, so that bad extents are refused without a wait.
  const plan = fields?.read();
  const loaded = await loadModel(sortFiles(given), chosenBackend(), signal, report);
  showDevice(loaded.device);
  if (!fields) {
    fields = new ExtentFields(loaded.inputs);
    showPorts(loaded);
    bringIntoView(status);
  }
  const trial = await runTrial(loaded, plan ?? fields.read(), report);
  signal.throwIfAborted();
  showTrial(trial);
  offerComparison(trial);
}

/** The last results stay if it is cancelled, but not beside a failure. */
function start(work: typeof tryModel): void {
  const job: Job = async (signal, report) => {
    stopComparison();
    problem.hidden = results.inert = true;
    bringIntoView(status);
    await withWorkers(signal, (alive) => work(alive, report)).catch((error) => {
      signal.throwIfAborted();
      results.hidden = true;
      if (!(error instanceof Refusal)) throw error;
      showRefusal(error);
    });
    return '';
  };
  activity.run(job);
}

function adopt(files: readonly File[]): void {
  given = files;
  fields = undefined;
  wantsData = false;
  byId('model').hidden = results.hidden = true;
}

function takeFiles(files: File[]): void {
  adopt(wantsData ? withData(given, files) : files);
  start(tryModel);
}

async function trySample(signal: AbortSignal, report: Report): Promise<void> {
  adopt([]);
  adopt([new File([await download(SAMPLE, report, { signal })], 'all-MiniLM-L6-v2, 8-bit.onnx')]);
  await tryModel(signal, report);
}

showFrame('model');
watchFiles(picker, byId('chooser'), takeFiles);
byId('pick').addEventListener('click', () => picker.click());
byId('sample').addEventListener('click', () => start(trySample));
byId('model').addEventListener('submit', (event) => {
  event.preventDefault();
  start(tryModel);
});
backendSwitch.addEventListener('change', () => {
  byId('device').replaceChildren();
  if (given.length > 0) start(tryModel);
  else void describeBackend();
});
await limitBackends(backendSwitch);
await describeBackend();
