// Collects what a model needs and this runtime lacks, so that one error can name it all.
import { WebGemmError } from 'webgemm';
import { OPSETS } from '../operators/index.js';
import type { UnsupportedModelError } from '../types.js';
import { type ElementType, nameOfOtherType, typeOfCode } from '../values/elements.js';

/** The type that a value is taken to have where it cannot be known, so that the search can go on. */
export const GUESSED_TYPE = 'float32';

export class Missing {
  readonly #items = new Set<string>();

  get isEmpty(): boolean {
    return this.#items.size === 0;
  }

  add(what: string): void {
    this.#items.add(what);
  }

  /** The type with this number, or else nothing, which is noted. */
  typeOfCode(code: number): ElementType | undefined {
    const type = typeOfCode(code);
    if (!type) this.add(`the type ${nameOfOtherType(code)}`);
    return type;
  }

  /** Notes a version in which a domain's operators may mean something else. */
  checkOpset(domain: string, version: number): void {
    if (domain === '' && (version < OPSETS.oldest || version > OPSETS.newest)) this.add(`opset ${version}`);
    if (domain !== '' && version !== 1) this.add(`opset ${version} of ${domain}`);
  }

  throwIfAny(file: string): void {
    if (this.isEmpty) return;
    const missing = [...this.#items];
    const error = new WebGemmError('unavailable', `${file} needs what webgemm/onnx cannot run: ${missing.join('; ')}`);
    throw Object.assign(error, { missing }) satisfies UnsupportedModelError;
  }
}
