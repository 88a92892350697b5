// Shows a model's inputs and outputs, and what came of running it on webgemm.
import { BACKEND_NAMES } from '../shared/backends.ts';
import { byId, element } from '../shared/dom.ts';
import { formatCount, formatMegabytes, formatNumber, formatTime } from '../shared/format.ts';
import { detailLine } from './detail.ts';
import type { Port } from './extents.ts';
import { fillingOf } from './inputs.ts';
import { formatShape } from './outputs.ts';
import { showProfile } from './show-profile.ts';
import type { Loaded, Trial } from './trial.ts';

/** A decoder whose extents have no names has hundreds. */
const EXTENTS_NAMED = 6;

function formatSize(bytes: number): string {
  if (bytes < 1e3) return formatCount(bytes, 'byte');
  return bytes < 1e6 ? `${formatNumber(bytes / 1e3)} kB` : formatMegabytes(bytes);
}

/** An empty shape may be a scalar's, or one that the file does not give. */
const typeOf = ({ type, shape }: Port) => (shape.length > 0 ? `${type} ${formatShape(shape)}` : type);

function listPorts(noun: 'input' | 'output', ports: readonly Port[], describe: (port: Port) => string): void {
  byId(`${noun}-count`).textContent = formatCount(ports.length, noun);
  byId(`${noun}s`).replaceChildren(...ports.map((port) => element('li', {}, port.name, detailLine(describe(port)))));
}

export function showPorts({ files: { model, data }, inputs, outputs }: Loaded): void {
  const size = formatSize(data.reduce((bytes, file) => bytes + file.size, model.size));
  byId('model-name').replaceChildren(`${model.name} `, element('span', { className: 'hint' }, size));
  listPorts('input', inputs, (port) => `${typeOf(port)}, given ${fillingOf(port).title}`);
  listPorts('output', outputs, typeOf);
  byId('model').hidden = false;
}

function conditionsOf({ device, plan }: Trial): string {
  const extents = Object.entries(plan.extents).map(([name, value]) => `${name} = ${value}`);
  const named = extents.slice(0, EXTENTS_NAMED).join('; ') + (extents.length > EXTENTS_NAMED ? '; and others' : '');
  const where = `On ${BACKEND_NAMES[device.backend]}${named && `, with ${named}`}.`;
  return `${where} A run includes copying the inputs in and reading every output.`;
}

export function showTrial(trial: Trial): void {
  const { ms, loadMs, firstMs, bytes, outputs } = trial;
  byId('headline').textContent = `It runs, in ${formatTime(ms)}`;
  byId('conditions').textContent = conditionsOf(trial);
  const costs = { Loading: formatTime(loadMs), 'First run': formatTime(firstMs), Memory: formatSize(bytes) };
  const fact = ([name, value]: string[]) => element('div', {}, element('dt', {}, name!), element('dd', {}, value!));
  byId('costs').replaceChildren(...Object.entries(costs).map(fact));

  const notFinite = outputs.find(({ isFinite }) => !isFinite);
  byId('not-finite').hidden = !notFinite;
  byId('not-finite').textContent = notFinite
    ? `${notFinite.name} holds NaN or infinity. Generated inputs can cause that; the comparison shows whether it is webgemm's doing.`
    : '';
  showProfile(trial.profile);
  byId('results').hidden = false;
}
