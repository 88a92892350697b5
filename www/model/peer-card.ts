// The card that offers the comparison and runs it. It is a job of its own, so its failure leaves webgemm's results.
import type { Backend } from '../shared/backends.ts';
import { byId } from '../shared/dom.ts';
import { formatMegabytes } from '../shared/format.ts';
import { cancellableActivity } from './cancellable.ts';
import { compare, peerDownload } from './comparison.ts';
import { withWorkers } from './remote.ts';
import { showComparison } from './show-comparison.ts';
import type { Trial } from './trial.ts';

const [offer, button, status] = [byId('offer'), byId('compare'), byId('peer-status')];
const activity = cancellableActivity(byId('peer-activity'), byId('cancel-peer'), (hadFocus) => {
  const { state } = byId('peer-activity').dataset;
  offer.hidden = state !== 'cancelled';
  if (hadFocus) (offer.hidden ? byId('peer') : button).focus({ preventScroll: true });
});
/** Each back end has a build of its own. Once the visitor asks for one, later trials are compared until they cancel. */
const accepted = new Set<Backend>();
let offered: Trial;

function startComparison(): void {
  const trial = offered;
  accepted.add(trial.device.backend);
  offer.hidden = true;
  status.hidden = false;
  activity.run(async (signal, report) => {
    showComparison(trial, await withWorkers(signal, (alive) => compare(trial, alive, report)));
    return '';
  });
}

export function offerComparison(trial: Trial): void {
  offered = trial;
  const { backend } = trial.device;
  const size = `onnxruntime-web is a ${formatMegabytes(peerDownload(backend).bytes)} download from this site`;
  byId('peer-size').textContent = `Runs both on the same inputs, and compares their outputs and speed. ${size}.`;
  offer.hidden = false;
  status.hidden = byId('comparison').hidden = true;
  if (accepted.has(backend)) startComparison();
}

/** Nothing else may run while a trial is timed. */
export function stopComparison(): void {
  if (!byId('cancel-peer').hidden) activity.cancel();
}

byId('cancel-peer').addEventListener('click', () => accepted.delete(offered.device.backend));
button.addEventListener('click', () => {
  startComparison();
  byId('peer').focus();
});
