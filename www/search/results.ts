// Draws the ranking, and what each pair of back end and weights has cost.
import { byId, element, tableRow } from '../shared/dom.ts';
import { formatMegabytes, formatTime } from '../shared/format.ts';
import type { Match } from './passage-index.ts';

export function showMatches(matches: readonly Match[]): void {
  const items = matches.map(({ text, heading, score }) => {
    const figure = element('span', { className: 'score', title: 'Cosine similarity' }, score.toFixed(2));
    figure.style.setProperty('--score', String(Math.max(score, 0)));
    const section = element('span', { className: 'section hint', dir: 'auto', hidden: !heading }, heading ?? '');
    return element('li', {}, element('div', {}, section, element('p', { dir: 'auto' }, text)), figure);
  });
  byId('matches').replaceChildren(...items);
}

export interface Cost {
  /** From the query's tokens to its ranking. */
  readonly queryMs?: number;
  readonly indexMs: number;
  /** The weights and the index. */
  readonly bytes: number;
}

/** Costs are by setting, such as "wasm, 8-bit". */
export function showCosts(costs: ReadonlyMap<string, Cost>, current?: string): void {
  const rows = [...costs].map(([setting, { queryMs, indexMs, bytes }]) => {
    const query = queryMs === undefined ? '–' : formatTime(queryMs);
    const row = tableRow(setting, query, formatTime(indexMs), formatMegabytes(bytes));
    row.ariaCurrent = String(setting === current);
    return row;
  });
  byId('costs').replaceChildren(...rows);
  byId('cost-table').hidden = rows.length === 0;
}
