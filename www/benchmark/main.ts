// The benchmark page: runs the chosen workloads against the peers or against a tuned webgemm, and exports the results.
import { THOROUGH } from '../../bench/measure/timing.ts';
import { newSeed } from '../../bench/workloads/random.ts';
import { Activity } from '../shared/activity.ts';
import { BACKEND_NAMES, factList, noteList, probe, type Backend } from '../shared/backends.ts';
import { byId, choice, choose, element } from '../shared/dom.ts';
import { formatCount } from '../shared/format.ts';
import { showFrame } from '../shared/frame.ts';
import { measure, type Finding } from '../shared/measure.ts';
import { showCharts } from './charts.ts';
import { noComparison, record, toJson, type Results } from './results.ts';
import { chosenPeers, chosenWorkloads, refreshWorkloads } from './settings.ts';
import { showComparison, showSeed, showTuning } from './tables.ts';

const backendSwitch = byId('backend');
const cancelButton = byId('cancel');
const activity = new Activity(byId('activity'));
/** Kept for each back end, so that switching loses nothing. */
const resultsOf: Partial<Record<Backend, Results>> = {};

const shownResults = () => resultsOf[choice(backendSwitch) as Backend];

function render(): void {
  const results = shownResults();
  byId('device').replaceChildren(...(results ? [factList(results.info), noteList(results.info.notes)] : []));
  showComparison(results ?? noComparison());
  showCharts(results ?? noComparison());
  showTuning(results?.tunedRows ?? []);
  showSeed('seed', results?.seed);
  showSeed('tuned-seed', results?.tunedSeed);
  byId('export').hidden = !results?.rows.length && !results?.tuning;
}

/** The results of the back end on the switch, or at first of the one that webgemm picks. */
async function selectBackend(signal: AbortSignal): Promise<Results> {
  const device = shownResults() ?? (await probe((choice(backendSwitch) as Backend) || 'auto'));
  signal.throwIfAborted();
  choose(backendSwitch, device.backend);
  const results = (resultsOf[device.backend] ??= { ...device, ...noComparison(), tunedRows: [] });
  refreshWorkloads();
  render();
  return results;
}

function showBackend(): void {
  render();
  activity.run((signal) => selectBackend(signal).then(() => ''));
}

/** Locks the settings during a run, and keeps the keyboard's focus on a button that works. */
function setRunning(running: boolean, starter: HTMLElement): void {
  const hadFocus = document.activeElement === (running ? starter : cancelButton);
  for (const id of ['settings', 'run', 'tune']) byId<HTMLButtonElement>(id).disabled = running;
  cancelButton.hidden = !running;
  if (hadFocus) (running ? cancelButton : starter).focus();
}

function start(task: 'run' | 'tune'): void {
  activity.run(async (signal, report) => {
    const results = await selectBackend(signal);
    const drawn = newSeed();
    const workloads = chosenWorkloads(drawn);
    if (workloads.length === 0) throw new Error('Choose at least one workload.');
    const seed = workloads.some(({ set }) => set === 'random') ? drawn : undefined;
    if (task === 'run') Object.assign(results, noComparison(), { seed });
    else Object.assign(results, { tuning: undefined, tunedRows: [], tunedSeed: seed });
    render();
    const onFinding = (finding: Finding) => {
      record(results, finding);
      render();
    };
    setRunning(true, byId(task));
    const against = task === 'run' ? chosenPeers() : 'tuned';
    await measure(results, { workloads, effort: THOROUGH, against }, { signal, report, onFinding }).finally(() =>
      setRunning(false, byId(task)),
    );
    return `Measured ${formatCount(workloads.length, 'workload')} on ${BACKEND_NAMES[results.backend]}.`;
  });
}

function exportResults(): void {
  const results = shownResults()!;
  const href = `data:application/json,${encodeURIComponent(toJson(results))}`;
  element('a', { href, download: `webgemm-${results.backend}.json` }).click();
}

showFrame('benchmark');
refreshWorkloads();
showBackend();
backendSwitch.addEventListener('change', showBackend);
byId('settings').addEventListener('change', refreshWorkloads);
for (const task of ['run', 'tune'] as const) byId(task).addEventListener('click', () => start(task));
cancelButton.addEventListener('click', () => activity.cancel());
byId('export').addEventListener('click', exportResults);
// A canvas does not follow the style sheet by itself.
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', render);
