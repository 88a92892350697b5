import { Activity } from '../shared/activity.ts';

/** An Activity with a button that cancels it, and that shows only meanwhile. `onIdle` is told if that had the focus. */
export function cancellableActivity(
  root: HTMLElement,
  cancel: HTMLElement,
  onIdle: (hadFocus: boolean) => void,
): Activity {
  const activity = new Activity(root, (busy) => {
    const hadFocus = document.activeElement === cancel;
    cancel.hidden = !busy;
    if (!busy) onIdle(hadFocus);
  });
  cancel.addEventListener('click', () => activity.cancel());
  return activity;
}
