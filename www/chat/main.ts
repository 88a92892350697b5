// The chat page: offers a model, loads it on the chosen back end, and hands it to the conversation.
import { Activity } from '../shared/activity.ts';
import { BACKEND_NAMES, limitBackends, type Backend } from '../shared/backends.ts';
import { bringIntoView, byId, choice, choose } from '../shared/dom.ts';
import { showFrame } from '../shared/frame.ts';
import { Conversation } from './conversation.ts';
import { areKept } from './kept.ts';
import { load } from './load.ts';
import { SMOLLM, termsOf, type ModelChoice } from './models.ts';
import { showKept, watchPicker } from './picker.ts';

const backendSwitch = byId<HTMLFieldSetElement>('backend');
const offerPanel = byId('offer');
const [downloadButton, declineButton, cancelButton] = [byId('download'), byId('decline'), byId('cancel')];
const conversation = new Conversation(async (error) => {
  await conversation.use(undefined);
  activity.fail(error, restart);
  activity.reveal();
});
const activity = new Activity(byId('activity'), (busy) => {
  if (cancelButton.matches(':focus')) conversation.composer.focus();
  cancelButton.hidden = !busy;
  declineButton.hidden = !conversation.hasModel;
  if (!busy) backendSwitch.disabled = false;
});

/** The model that waits for the visitor's consent, and the one that was last loaded or tried. */
let offered = SMOLLM;
let current = SMOLLM;

function offer(model: ModelChoice, isHere: boolean): void {
  offered = model;
  byId('offer-name').textContent = model.name;
  byId('offer-terms').textContent = isHere ? 'It is on this device already.' : termsOf(model);
  downloadButton.textContent = isHere ? 'Load and chat' : 'Download and chat';
  declineButton.hidden = !conversation.hasModel;
  offerPanel.hidden = false;
  // What became of an earlier model no longer matters, unless it is running or on its way.
  byId('loading').hidden = !conversation.hasModel && cancelButton.hidden;
}

function start(model: ModelChoice): void {
  current = model;
  offerPanel.hidden = true;
  byId('loading').hidden = false;
  activity.run(async (signal, report) => {
    await conversation.use(undefined);
    // A change of back end would start a download over.
    backendSwitch.disabled = !(await areKept(model.urls));
    const loaded = await load(model, (choice(backendSwitch) as Backend) || 'auto', signal, report).finally(showKept);
    await conversation.use(loaded);
    choose(backendSwitch, loaded.context.backend);
    return `${model.name} is ready, on ${BACKEND_NAMES[loaded.context.backend]}.`;
  });
}

/** A download waits for the visitor. A model that is on this device already does not. */
async function startOrOffer(model: ModelChoice): Promise<void> {
  byId('restore').hidden = model === SMOLLM;
  if (await areKept(model.urls)) start(model);
  else offer(model, false);
}

async function restart(): Promise<void> {
  await conversation.use(undefined);
  await startOrOffer(current);
}

/** On a phone, the form that was used is a screen or two below. */
function turnToChat(): void {
  bringIntoView(byId('chat'));
  if (offerPanel.hidden) conversation.composer.focus();
  else downloadButton.focus();
}

showFrame('chat');
watchPicker((model) => startOrOffer(model).then(turnToChat));
backendSwitch.addEventListener('change', () => (conversation.hasModel || offerPanel.hidden) && restart());
downloadButton.addEventListener('click', () => {
  start(offered);
  turnToChat();
});
declineButton.addEventListener('click', () => {
  offerPanel.hidden = true;
  byId('restore').hidden = current === SMOLLM;
  turnToChat();
});
cancelButton.addEventListener('click', async () => {
  activity.cancel();
  // The visitor may be giving this model up for one that is on offer.
  if (offerPanel.hidden) offer(current, await areKept(current.urls));
  turnToChat();
});
await Promise.all([limitBackends(backendSwitch), showKept()]);
await startOrOffer(SMOLLM);
