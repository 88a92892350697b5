// Shows a model's inputs and outputs, and what came of running it on webgemm.
import { BACKEND_NAMES } from '../shared/backends.ts';
import { byId, element, tableRow } from '../shared/dom.ts';
import { formatMegabytes, formatTime } from '../shared/format.ts';
import type { Port } from './extents.ts';
import { fillingOf } from './inputs.ts';
import { formatShape } from './outputs.ts';
import { showProfile } from './show-profile.ts';
import type { Loaded, Trial } from './trial.ts';

/** A decoder whose extents have no names has hundreds. */
const EXTENTS_NAMED = 6;

const formatSize = (bytes: number) => (bytes < 1e5 ? `${(bytes / 1e3).toFixed(1)} kB` : formatMegabytes(bytes));

const portRow = ({ name, type, shape }: Port) => tableRow(name, `${type} ${formatShape(shape)}`);

function inputRow(port: Port): HTMLElement {
  const row = portRow(port);
  row.cells[0]!.append(element('span', { className: 'hint' }, `Given ${fillingOf(port).title}`));
  return row;
}

export function showPorts({ files: { model, data }, inputs, outputs }: Loaded): void {
  const size = formatSize(data.reduce((bytes, file) => bytes + file.size, model.size));
  byId('model-name').replaceChildren(`${model.name} `, element('span', { className: 'hint' }, size));
  byId('inputs').replaceChildren(...inputs.map(inputRow));
  byId('outputs').replaceChildren(...outputs.map(portRow));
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
