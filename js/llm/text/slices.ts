// Goes through a vocabulary in short tasks, so that the page stays alive while a model loads.
import { nextTask } from '../../platform.js';

/** A few milliseconds of inserting into a Map. */
const SLICE = 16_384;

export async function visitInTasks<T>(items: ArrayLike<T>, visit: (item: T, index: number) => unknown): Promise<void> {
  for (let start = 0; start < items.length; start += SLICE) {
    await new Promise<void>(nextTask);
    const end = Math.min(start + SLICE, items.length);
    for (let i = start; i < end; i++) visit(items[i]!, i);
  }
}
