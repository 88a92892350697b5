// Finds and makes elements. Strings always become text nodes, so a visitor's text is never read as markup.

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no element #${id}.`);
  return found as T;
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<Omit<HTMLElementTagNameMap[Tag], 'innerHTML' | 'outerHTML'>> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A row that starts with its heading. */
export function tableRow(heading: string, ...cells: (HTMLTableCellElement | string)[]): HTMLTableRowElement {
  const data = cells.map((cell) => (typeof cell === 'string' ? element('td', {}, cell) : cell));
  return element('tr', {}, element('th', { scope: 'row' }, heading), ...data);
}

/** Scrolls no further than it takes to show `target` and its scroll margin. */
export function bringIntoView(target: HTMLElement): void {
  target.scrollIntoView({ block: 'nearest' });
}

/** The value of the checked radio button in `group`. */
export function choice(group: HTMLElement): string {
  return group.querySelector<HTMLInputElement>(':checked')?.value ?? '';
}

export function choose(group: HTMLElement, value: string): void {
  for (const input of group.querySelectorAll('input')) input.checked = input.value === value;
}
