import { Activity } from '../shared/activity.ts';

/** An Activity whose `cancel` button shows while it is busy. `onIdle` learns if the focus was on what is now hidden. */
export function cancellableActivity(
  root: HTMLElement,
  cancel: HTMLElement,
  onIdle: (hadFocus: boolean) => void,
): Activity {
  const activity = new Activity(root, (busy) => {
    const hiding: (Element | null)[] = root.dataset.state === 'done' ? [cancel, root] : [cancel];
    const hadFocus = hiding.includes(document.activeElement);
    cancel.hidden = !busy;
    if (!busy) onIdle(hadFocus);
  });
  cancel.addEventListener('click', () => activity.cancel());
  return activity;
}
