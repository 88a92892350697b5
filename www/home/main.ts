// The first page: the samples, the back end chosen and why, then a product and a reduction on each one available.
import type { Row } from '../../bench/measure/compare.ts';
import { throughput } from '../../bench/results/summary.ts';
import { QUICK } from '../../bench/measure/timing.ts';
import type { Workload } from '../../bench/workloads/workloads.ts';
import { Activity } from '../shared/activity.ts';
import {
  BACKEND_NAMES,
  factList,
  noteList,
  probe,
  whyNoWebGpu,
  type Backend,
  type Device,
} from '../shared/backends.ts';
import { byId, element, tableRow } from '../shared/dom.ts';
import { formatNumber, formatPlainName, formatTime, messageOf } from '../shared/format.ts';
import { showFrame } from '../shared/frame.ts';
import { measure } from '../shared/measure.ts';
import { showSamples } from './samples.ts';
import { run } from './samples/operations.ts';

const REASONS: Record<Backend, string> = {
  webgpu: 'This browser has a hardware GPU that passed the self-check, so the work runs there.',
  wasm: 'No hardware GPU is usable here, so the work runs on the processor.',
};

function workloads(size: number): Workload[] {
  return [
    { set: 'core', id: `matmul ${size}^3`, op: 'matmul', m: size, k: size, n: size },
    { set: 'core', id: `sum ${2 * size}^2`, op: 'sum', shape: [2 * size, 2 * size] },
  ];
}

function timedRow({ workload, outcomes }: Row): HTMLElement {
  const outcome = outcomes.webgemm!;
  const name = formatPlainName(workload);
  if ('failure' in outcome) {
    return tableRow(name, element('td', { className: 'wrong', colSpan: 2 }, outcome.failure));
  }
  const { value, unit } = throughput(workload, outcome.ms);
  return tableRow(name, formatTime(outcome.ms), `${formatNumber(value)} ${unit}`);
}

function backendCard(backend: Backend, chosen: Device) {
  const badge = element('span', { className: 'badge', hidden: backend !== chosen.backend }, 'Chosen');
  const heading = element('div', { className: 'row spread' }, element('h3', {}, BACKEND_NAMES[backend]), badge);
  return element('section', { className: 'card stack', id: backend }, heading);
}

const activity = new Activity(byId('activity'));

showFrame('home');
showSamples();
activity.run(async (signal, report) => {
  const chosen = await probe('auto');
  byId('chosen').textContent = `webgemm chose ${BACKEND_NAMES[chosen.backend]}`;
  const noWebGpu = await whyNoWebGpu();
  // With no adapter, the library's note says the same as the card below, in a programmer's words.
  const notes = chosen.info.notes.filter((note) => !noWebGpu || !note.startsWith('WebGPU'));
  byId('reason').replaceChildren(element('p', {}, REASONS[chosen.backend]), noteList(notes));

  const backends: Backend[] = chosen.backend === 'webgpu' ? ['webgpu', 'wasm'] : ['wasm', 'webgpu'];
  const cards = new Map(backends.map((backend) => [backend, backendCard(backend, chosen)]));
  byId('backends').replaceChildren(...cards.values());
  // One after the other, so that neither disturbs the other's times.
  for (const [backend, card] of cards) {
    const device = await probe(backend).catch((error) => {
      card.append(element('p', { className: 'hint' }, (backend === 'webgpu' && noWebGpu) || messageOf(error)));
    });
    if (!device) continue;
    const [product, sums] = (await run(backend)).map((values) =>
      element('td', { colSpan: 2 }, element('code', {}, JSON.stringify(values).replaceAll(',', ', '))),
    );
    const rows = element('tbody', {}, tableRow("The sample's product", product!), tableRow('Its sums', sums!));
    card.append(factList(device.info), element('table', {}, rows));
    // An adapter that was passed over is emulated in software, and would take long over a large product.
    const size = backend === 'webgpu' && chosen.backend === 'wasm' ? 256 : 1024;
    await measure(
      device,
      { workloads: workloads(size), effort: QUICK, against: [] },
      { signal, report, onFinding: (finding) => finding.kind === 'row' && rows.append(timedRow(finding.row)) },
    );
  }
  return 'Each timed result below was first checked against plain JavaScript.';
});
