// Shows how webgemm's outputs and times compare with onnxruntime-web's.
import { noteList } from '../shared/backends.ts';
import { byId, element, tableRow } from '../shared/dom.ts';
import { formatRatio, formatTime } from '../shared/format.ts';
import type { Comparison } from './comparison.ts';
import { detailedRow } from './detail.ts';
import { AGREEMENTS, formatShape, type Difference } from './outputs.ts';
import type { Trial } from './trial.ts';

/** Times that are nearer than this change places from one try to the next. */
const NOISE = 1.05;

const VERDICTS = { agree: 'The outputs agree', close: 'The outputs are close', differ: 'The outputs differ' };
const CAUSES = {
  agree: [],
  close: [
    'Differences of this size are usual where a model rounds to 8 or 16 bits, since each layer spreads a last bit.',
  ],
  differ: [
    'A model that draws random numbers, picks among near ties, or rounds to 8 bits on its way to a choice can differ between any two libraries. Otherwise one of the two is wrong.',
  ],
};
const TIME_TITLES = { loadMs: 'Loading', firstMs: 'First run', ms: 'Later runs' } as const;

const rankOf = ({ agreement }: Difference) => AGREEMENTS.indexOf(agreement);

function speedOf({ ours, theirs }: Comparison): string {
  if (theirs.ms > NOISE * ours.ms) return `webgemm is ${formatRatio(theirs.ms / ours.ms)} as fast`;
  if (ours.ms > NOISE * theirs.ms) return `onnxruntime-web is ${formatRatio(ours.ms / theirs.ms)} as fast`;
  return 'the two are about as fast';
}

function timeRows({ ours, theirs }: Comparison): HTMLElement[] {
  const cell = (ms: number, other: number) =>
    element('td', { className: NOISE * ms < other ? 'best' : '' }, formatTime(ms));
  const keys = Object.keys(TIME_TITLES) as (keyof typeof TIME_TITLES)[];
  return keys.map((key) => tableRow(TIME_TITLES[key], cell(ours[key], theirs[key]), cell(theirs[key], ours[key])));
}

function differenceRow({ name, dims, agreement, text }: Difference): HTMLElement {
  return detailedRow(
    name,
    formatShape(dims),
    element('td', { className: agreement === 'differ' ? 'wrong' : '' }, text),
  );
}

function settingsOf({ device }: Trial, { description, capture }: Comparison): string {
  const peer = `onnxruntime-web (${description}) had every optimisation and the extents fixed`;
  if (device.backend === 'wasm') return `${peer}, and as many threads as webgemm.`;
  if (!capture) return `${peer}. Its graph capture could not be used on this model.`;
  const times = `${formatTime(capture.withMs)} with graph capture and ${formatTime(capture.withoutMs)} without`;
  return `${peer}. A run took it ${times}, and the better counts.`;
}

export function showComparison(trial: Trial, comparison: Comparison): void {
  const worstFirst = comparison.differences.toSorted((a, b) => rankOf(b) - rankOf(a));
  const { agreement } = worstFirst[0]!;
  byId('verdict').textContent = `${VERDICTS[agreement]}, and ${speedOf(comparison)}`;
  const { signOfCpu } = comparison;
  byId('fell-back').hidden = !signOfCpu;
  byId('fell-back').textContent = signOfCpu
    ? `onnxruntime-web fell back to its CPU for some or all of this model: ${signOfCpu}. Its time is not that of the GPU alone.`
    : '';
  byId('times').replaceChildren(...timeRows(comparison));
  byId('differences').replaceChildren(...worstFirst.map(differenceRow));
  const notes = [
    "A difference of floats is the largest one, as a share of the output's largest value.",
    ...CAUSES[agreement],
    ...(trial.outputs.some(({ isSampled }) => isSampled)
      ? ['Large outputs are compared at evenly spread places.']
      : []),
    'Both were timed anew, in turns, so that they met the same load on this device.',
    settingsOf(trial, comparison),
  ];
  byId('comparison-notes').replaceChildren(noteList(notes));
  byId('comparison').hidden = false;
}
