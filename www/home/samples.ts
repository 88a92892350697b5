// Shows the files of samples/, which the type checker and the tests see too.
import { byId, element } from '../shared/dom.ts';
import llm from './samples/llm.ts?raw';
import onnx from './samples/onnx.ts?raw';
import operations from './samples/operations.ts?raw';

/** A block of its own, so that a line which wraps on a narrow screen goes on under its own start. */
function codeLine(line: string): HTMLElement {
  const block = element('span', {}, `${line}\n`);
  block.style.setProperty('--indent', `${line.length - line.trimStart().length}ch`);
  return block;
}

export function showSamples(): void {
  for (const [name, source] of Object.entries({ operations, onnx, llm })) {
    const lines = source.slice(source.indexOf('import')).trim().split('\n');
    byId(`${name}-sample`).replaceChildren(...lines.map(codeLine));
  }
}
