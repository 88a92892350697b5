// Shows where a run's time goes: by kind of operation, and the slowest single calls.
import type { ProfileRow } from 'webgemm';
import { byId } from '../shared/dom.ts';
import { formatCount, formatTime } from '../shared/format.ts';
import { detailedRow } from './detail.ts';
import { formatShape } from './outputs.ts';

const ROWS_SHOWN = 10;

const percent = new Intl.NumberFormat('en', { style: 'percent' }).format;
const totalMs = (calls: readonly ProfileRow[]) => calls.reduce((sum, { ms }) => sum + ms, 0);

function operationRows(profile: readonly ProfileRow[]): HTMLElement[] {
  const byName = [...Map.groupBy(profile, ({ name }) => name)].sort(([, a], [, b]) => totalMs(b) - totalMs(a));
  const others = byName.splice(ROWS_SHOWN).flatMap(([, calls]) => calls);
  if (others.length > 0) byName.push(['All others', others]);
  return byName.map(([name, calls]) => {
    // A coarse clock may see no time pass at all.
    const share = totalMs(calls) / totalMs(profile) || 0;
    const row = detailedRow(name, formatCount(calls.length, 'call'), formatTime(totalMs(calls)), percent(share));
    row.style.setProperty('--share', String(share));
    return row;
  });
}

function callRow({ name, shapes, resultShape, ms }: ProfileRow): HTMLElement {
  return detailedRow(name, `${shapes.map(formatShape).join(' ')} → ${formatShape(resultShape)}`, formatTime(ms));
}

function noteOn(profile: readonly ProfileRow[] | string): string {
  if (typeof profile === 'string') return `This run could not be profiled (${profile}).`;
  if (profile.length === 0) return 'A run of this model needs no operation on the back end.';
  const total = `${formatCount(profile.length, 'call')} took ${formatTime(totalMs(profile))}`;
  return `${total}. Each is timed by itself, so the sum differs from a run's time. Operations joined by + run as one.`;
}

/** A string says why there is no profile. */
export function showProfile(profile: readonly ProfileRow[] | string): void {
  const calls = typeof profile === 'string' ? [] : profile;
  const slowest = calls.toSorted((a, b) => b.ms - a.ms).slice(0, ROWS_SHOWN);
  byId('profile-note').textContent = noteOn(profile);
  byId('profile-tables').hidden = calls.length === 0;
  byId('operations').replaceChildren(...operationRows(calls));
  byId('slowest').replaceChildren(...slowest.map(callRow));
}
