// The check boxes that choose the peers and the workloads.
import { LIBRARY_NAMES, LIBRARY_TITLES, ortBuildFor, type LibraryName } from '../../bench/libraries/library.ts';
import { randomRows } from '../../bench/workloads/random-rows.ts';
import { WORKLOADS, type Workload } from '../../bench/workloads/workloads.ts';
import { byId, choice, element } from '../shared/dom.ts';
import { formatMegabytes } from '../shared/format.ts';
import { workloadLabel } from './label.ts';

const PEERS = LIBRARY_NAMES.filter((name) => name !== 'webgemm');
/** The seeded model is in f32 only, and a cold start needs a page of its own. */
const isOffered = (w: Workload) => (w.op === 'minilm' ? !w.bits && !w.timing : w.set !== 'limits');
const OFFERED = WORKLOADS.filter(isOffered);
/** One of each kind, in well under a minute and within a phone's memory. */
const AT_FIRST = new Set([
  'f32 256^3',
  'f32 1024^3',
  'f32 128x768x3072',
  'q4 128x2048x2048',
  'sum rows 4096^2',
  'argmax 8x151936',
  'softmax 6144x512',
  'MiniLM f32 1x16',
]);

function addCheckBox(group: string, value: string, title: Node | string, checked: boolean): HTMLInputElement {
  const box = element('input', { type: 'checkbox', value, checked });
  byId(group).append(element('label', {}, box, title));
  return box;
}

const peerBoxes = new Map(PEERS.map((name) => [name, addCheckBox('peers', name, LIBRARY_TITLES[name], true)]));
const workloadBoxes = new Map(
  OFFERED.map((each) => [each, addCheckBox('workloads', each.id, workloadLabel(each), AT_FIRST.has(each.id))]),
);
const randomBox = addCheckBox('workloads', 'random', 'Random shapes, new on each run', false);

function ticked<T>(boxes: Map<T, HTMLInputElement>): T[] {
  return [...boxes].filter(([, box]) => box.checked && !box.disabled).map(([item]) => item);
}

export const chosenPeers = (): LibraryName[] => ticked(peerBoxes);

/** The random shapes, if they are chosen, are drawn from `seed`. */
export function chosenWorkloads(seed: number): Workload[] {
  return [...ticked(workloadBoxes), ...(randomBox.checked ? randomRows(seed) : [])];
}

/** Brings the list of workloads and the downloads' sizes into line with the back end and the boxes. */
export function refreshSettings(): void {
  const onGpu = choice(byId('backend')) === 'webgpu';
  for (const [{ gpuOnly }, box] of workloadBoxes) box.disabled = Boolean(gpuOnly) && !onGpu;
  const random = randomBox.checked ? ', and random shapes' : '';
  byId('workload-count').textContent = `Workloads: ${ticked(workloadBoxes).length} of ${OFFERED.length}${random}`;
  const ortSize = formatMegabytes(ORT_BUILD_BYTES[ortBuildFor(onGpu ? 'webgpu' : 'wasm')]).replace(' ', '\u00a0');
  byId('downloads').textContent =
    `Downloaded only when you run: ${ortSize} for onnxruntime-web, and under 2\u00a0MB for each of the others.`;
}
