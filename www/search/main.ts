// The search page: keeps an index that matches the switches and the text, and ranks it as the visitor types.
import { Activity, breathe, type Report } from '../shared/activity.ts';
import { factList, limitBackends, noteList, type Backend } from '../shared/backends.ts';
import { bringIntoView, byId, choice, choose } from '../shared/dom.ts';
import { formatCount, formatTime } from '../shared/format.ts';
import { showFrame } from '../shared/frame.ts';
import { isModelCached, loadModelFiles, type ModelFiles } from './download.ts';
import { watchOwnText, type Source } from './own-text.ts';
import { PassageIndex } from './passage-index.ts';
import { showCosts, showMatches, type Cost } from './results.ts';
import { splitPassages, type Passage, type Tokenize } from './split.ts';

const MATCHES_SHOWN = 6;
const BITS: Record<string, 4 | 8 | undefined> = { f32: undefined, '8-bit': 8, '4-bit': 4 };

const queryField = byId<HTMLInputElement>('query');
const backendSwitch = byId('backend');
const weightsSwitch = byId('weights');
const activity = new Activity(byId('activity'), (busy) => {
  byId('matches').ariaBusy = String(busy);
  if (busy || ready) return;
  showMatches([]);
  activity.reveal();
});
const currentSource = watchOwnText(() => {
  if (!activity.started) return askToLoad();
  rebuild();
  activity.reveal();
});

let files: ModelFiles | undefined;
let ready: { index: PassageIndex; tokenize: Tokenize; setting: string } | undefined;
/** Times for different texts cannot be compared, so the table starts over with each. */
let costs: { source?: Source; bySetting: Map<string, Cost> } = { bySetting: new Map() };
let ranking = false;

async function readPassages({ paragraphs }: Source, tokenize: Tokenize, signal: AbortSignal): Promise<Passage[]> {
  const passages = [];
  for (const passage of splitPassages(paragraphs, tokenize)) {
    if (passages.push(passage) % 32 === 0) await breathe(signal);
  }
  return passages;
}

async function buildIndex(signal: AbortSignal, report: Report): Promise<string> {
  ready?.index.context.dispose();
  ready = undefined;
  byId('device').replaceChildren();
  showCosts(costs.bySetting);
  // The download outlives a change of settings, which would otherwise start it again.
  const { safetensors, tokenize } = (files ??= await loadModelFiles(report));
  report('Preparing the model…', 0);
  await breathe(signal);
  const [source, weights] = [currentSource(), choice(weightsSwitch)];
  const passages = await readPassages(source, tokenize, signal);
  const index = await PassageIndex.open(safetensors, (choice(backendSwitch) as Backend) || 'auto', BITS[weights]);
  const { context } = index;
  try {
    signal.throwIfAborted();
    choose(backendSwitch, context.backend);
    byId('device').replaceChildren(factList(context.info), noteList(context.info.notes));
    await context.sync();
    const start = performance.now();
    await index.fill(passages, signal, report);
    const indexMs = performance.now() - start;

    const setting = `${context.backend}, ${weights}`;
    if (costs.source !== source) costs = { source, bySetting: new Map() };
    costs.bySetting.set(setting, { indexMs, bytes: context.memory().bytes });
    showCosts(costs.bySetting, setting);
    ready = { index, tokenize, setting };
    // Twice, so that the time shown is not that of compiling kernels.
    await rank();
    await rank();
    return `${formatCount(passages.length, 'passage')} indexed in ${formatTime(indexMs)}, from ${source.name}.`;
  } catch (error) {
    context.dispose();
    ready = undefined;
    throw error;
  }
}

function rebuild(): void {
  byId('welcome').hidden = true;
  activity.run(buildIndex);
}

/** New text does not start the download, as the visitor may not have seen its size. */
function askToLoad(): void {
  byId('text-waits').hidden = currentSource().name !== 'your text';
  bringIntoView(byId('welcome'));
  byId('load').focus({ preventScroll: true });
}

/** Ranks the text in the field. A query that outgrows the model is ranked by its first passage. */
async function rank(): Promise<void> {
  if (!ready) return;
  const { index, tokenize, setting } = ready;
  const [query] = splitPassages([{ text: queryField.value }], tokenize);
  if (!query) return showMatches([]);
  const start = performance.now();
  const matches = await index.search(query, MATCHES_SHOWN);
  costs.bySetting.set(setting, { ...costs.bySetting.get(setting)!, queryMs: performance.now() - start });
  showMatches(matches);
  showCosts(costs.bySetting, setting);
}

/** Keeps one query in flight, so that fast typing builds no backlog. */
async function rankLatest(): Promise<void> {
  if (ranking) return;
  ranking = true;
  for (let ranked; ranked !== queryField.value;) {
    ranked = queryField.value;
    const asked = ready;
    // A query that a rebuild overtook has not failed.
    await rank().catch((error) => asked === ready && activity.fail(error, rebuild));
  }
  ranking = false;
}

showFrame('search');
queryField.addEventListener('input', rankLatest);
byId('suggestions').addEventListener('click', ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  queryField.value = target.textContent.trim();
  void rankLatest();
});
for (const group of [backendSwitch, weightsSwitch]) {
  group.addEventListener('change', () => activity.started && rebuild());
}
byId('load').addEventListener('click', () => {
  queryField.focus();
  rebuild();
});
const [cached] = await Promise.all([isModelCached(), limitBackends(backendSwitch)]);
// The download is large, so it waits for the visitor unless it is already here.
if (cached) rebuild();
else byId('welcome').hidden = false;
