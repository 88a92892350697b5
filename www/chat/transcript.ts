// The messages on the page. Whatever a visitor or a model writes goes into text nodes.
import { byId, element } from '../shared/dom.ts';

function add(className: string, text: string): HTMLElement {
  return byId('messages').appendChild(element('p', { className, dir: 'auto' }, text));
}

/** A remark of the page's own, between the messages. */
export const showRemark = (text: string, kind: 'hint' | 'notice'): void => void add(`remark ${kind}`, text);

export function showQuestion(text: string): void {
  add('message user', text);
  // The transcript is a reversed column, whose end is at 0.
  byId('transcript').scrollTop = 0;
}

/** Adds a message, and gives the text node that its pieces go into. `end` lets screen readers say it, whole. */
export function showAnswer(): { text: Text; end(): void } {
  const message = add('message assistant', '');
  message.ariaBusy = 'true';
  return { text: message.appendChild(new Text()), end: () => (message.ariaBusy = 'false') };
}

export const clearTranscript = (): void => byId('messages').replaceChildren();
