import { element, tableRow } from '../shared/dom.ts';

/** A line of small print under a name. */
export const detailLine = (text: string) => element('span', { className: 'detail' }, text);

export function detailedRow(heading: string, detail: string, ...cells: (HTMLTableCellElement | string)[]): HTMLElement {
  const row = tableRow(heading, ...cells);
  row.cells[0]!.append(detailLine(detail));
  return row;
}
