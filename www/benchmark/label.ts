// A workload's name, with its size on a quieter line underneath.
import { plainName } from '../../bench/workloads/plain-names.ts';
import type { Workload } from '../../bench/workloads/workloads.ts';
import { element } from '../shared/dom.ts';

export function workloadLabel(workload: Workload): HTMLElement {
  const [what, size] = plainName(workload);
  return element('span', { className: 'workload' }, `${what} `, element('span', { className: 'hint' }, size));
}
