// The benchmark page: runs the chosen workloads against the peers or against a tuned webgemm, and exports the results.
import { THOROUGH } from '../../bench/measure/timing.ts';
import { newSeed } from '../../bench/workloads/random.ts';
import { Activity } from '../shared/activity.ts';
import { BACKEND_NAMES, factList, limitBackends, noteList, probe, type Backend } from '../shared/backends.ts';
import { byId, choice, choose, element } from '../shared/dom.ts';
import { formatCount } from '../shared/format.ts';
import { showFrame } from '../shared/frame.ts';
import { measure, type Finding } from '../shared/measure.ts';
import { CHART_MEDIA, showCharts } from './charts.ts';
import { absentees } from './comparison-words.ts';
import { comparisonRecorder, newComparison, toExport, tuningRecorder, type Results } from './results.ts';
import { chosenPeers, chosenWorkloads, refreshSettings } from './settings.ts';
import { showComparison, showTuning } from './tables.ts';

const backendSwitch = byId('backend');
const cancelButton = byId<HTMLButtonElement>('cancel');
const exportButton = byId<HTMLButtonElement>('export');
const lockedDuringRun = ['settings', 'run', 'tune'].map((id) => byId<HTMLButtonElement | HTMLFieldSetElement>(id));
const activity = new Activity(byId('activity'));
const backendsLimited = limitBackends(backendSwitch);
/** Kept for each back end, so that switching loses nothing. */
const resultsOf: Partial<Record<Backend, Results>> = {};

const shownResults = () => resultsOf[choice(backendSwitch) as Backend];

function render(): void {
  const results = shownResults();
  const comparison = results?.comparison ?? newComparison([]);
  byId('device').replaceChildren(...(results ? [factList(results.info), noteList(results.info.notes)] : []));
  showComparison(comparison);
  showCharts(comparison);
  showTuning(results?.tuned);
  exportButton.disabled = !results?.comparison && !results?.tuned;
}

/** The results of the back end on the switch, or at first of the one that webgemm picks. */
async function selectBackend(signal: AbortSignal): Promise<Results> {
  await backendsLimited;
  const device = shownResults() ?? (await probe((choice(backendSwitch) as Backend) || 'auto'));
  signal.throwIfAborted();
  choose(backendSwitch, device.backend);
  const results = (resultsOf[device.backend] ??= device);
  refreshSettings();
  render();
  return results;
}

function showBackend(): void {
  render();
  activity.run((signal) => selectBackend(signal).then(() => ''));
}

/** Locks the settings during a run. If the keyboard's focus is on what it disables, that moves to a button that works. */
function setRunning(running: boolean, starter: HTMLElement): void {
  const losesFocus = (running ? lockedDuringRun : [cancelButton]).some((each) => each.contains(document.activeElement));
  for (const control of lockedDuringRun) control.disabled = running;
  cancelButton.disabled = !running;
  if (losesFocus) (running ? cancelButton : starter).focus({ preventScroll: true });
}

function start(task: 'run' | 'tune'): void {
  activity.run(async (signal, report) => {
    const results = await selectBackend(signal);
    const seed = newSeed();
    const workloads = chosenWorkloads(seed);
    if (workloads.length === 0) throw new Error('Choose at least one workload.');
    const record = (task === 'run' ? comparisonRecorder : tuningRecorder)(results, workloads, seed);
    const onFinding = (finding: Finding) => {
      record(finding);
      render();
    };
    const against = task === 'run' ? chosenPeers() : 'tuned';
    setRunning(true, byId(task));
    await measure(results, { workloads, effort: THOROUGH, against }, { signal, report, onFinding }).finally(() =>
      setRunning(false, byId(task)),
    );
    const measured = `Measured ${formatCount(workloads.length, 'workload')} on ${BACKEND_NAMES[results.backend]}.`;
    return [measured, ...(task === 'run' ? absentees(results.comparison!) : [])].join(' ');
  });
}

function exportResults(): void {
  const results = shownResults()!;
  const json = JSON.stringify({ date: new Date(), userAgent: navigator.userAgent, ...toExport(results) }, null, 2);
  const href = `data:application/json,${encodeURIComponent(json)}`;
  element('a', { href, download: `webgemm-${results.backend}.json` }).click();
}

showFrame('benchmark');
refreshSettings();
showBackend();
backendSwitch.addEventListener('change', showBackend);
byId('settings').addEventListener('change', refreshSettings);
for (const task of ['run', 'tune'] as const) byId(task).addEventListener('click', () => start(task));
cancelButton.addEventListener('click', () => activity.cancel());
exportButton.addEventListener('click', exportResults);
// A canvas does not follow the style sheet by itself.
for (const media of Object.values(CHART_MEDIA)) media.addEventListener('change', render);
