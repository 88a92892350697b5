// A context's choice of kernel variants, and the JSON that it is stored as.
import { show, tagOf } from './check.js';
import type { Runtime } from './runtime.js';
import type { Tuning } from './types.js';

/** The layout of the JSON. */
const FORMAT = 1;
/** Raised only when the kernels change so much that old timings mislead. It is not the package's version. */
const VERSION = '1';

/** A variant for each class of shape. The planner chooses for the classes that are missing. */
export type Choices = Record<string, string>;

/** What runs in the place of a stored choice that needs subgroups, if they have failed the self-check since. */
const WITHOUT_SUBGROUPS = new Map([
  ['subgroup', 'team-16'],
  ['workgroup-of-subgroups', 'workgroup'],
]);

const familyOf = (shapeClass: string): string => shapeClass.split('-')[0]!;

export class Tuner {
  /** The variants of each class of shape. */
  readonly classes = new Map<string, string[]>();
  readonly #runtime: Runtime;
  #choices: Choices = {};

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    for (const line of runtime.call('variants').trim().split('\n')) {
      const [shapeClass, ...variants] = line.split(' ');
      this.classes.set(shapeClass!, variants);
    }
  }

  apply(choices: Choices): Tuning {
    for (const shapeClass of this.classes.keys())
      this.#runtime.call('chooseVariant', shapeClass, choices[shapeClass] ?? '');
    this.#choices = { ...choices };
    return { format: FORMAT, version: VERSION, device: this.#runtime.identity, choices: { ...choices } };
  }

  /** Runs `body` with some classes set to a variant, or left to the planner. */
  trying<T>(choices: Partial<Choices>, body: () => T): T {
    const classes = Object.keys(choices);
    for (const shapeClass of classes) this.#runtime.call('chooseVariant', shapeClass, choices[shapeClass] ?? '');
    try {
      return body();
    } finally {
      for (const shapeClass of classes)
        this.#runtime.call('chooseVariant', shapeClass, this.#choices[shapeClass] ?? '');
    }
  }

  /** Applies a stored tuning, or says why not. */
  adopt(tuning: unknown): string | undefined {
    const { format, version, device, choices } = Object(tuning) as Tuning;
    if (format !== FORMAT) return `its format is ${show(format)}, not ${FORMAT}`;
    if (version !== VERSION) return `it is for version ${show(version)} of the kernels, not '${VERSION}'`;
    if (device !== this.#runtime.identity)
      return `it is for the device ${show(device)}, not '${this.#runtime.identity}'`;
    if (tagOf(choices) !== 'Object') return `its choices are ${show(choices)}`;
    const usable: Choices = {};
    for (const [shapeClass, stored] of Object.entries(choices as Choices)) {
      const variant = [stored, WITHOUT_SUBGROUPS.get(stored)].find((one) =>
        this.classes.get(shapeClass)?.includes(one!),
      );
      if (!variant) return `it has the unknown choice ${show([shapeClass, stored])}`;
      usable[shapeClass] = variant;
    }
    this.apply(usable);
    return undefined;
  }

  families(): Record<string, string[]> {
    return Object.fromEntries([...this.classes].map(([shapeClass, variants]) => [familyOf(shapeClass), variants]));
  }

  force(family: string, variant = ''): void {
    const members = [...this.classes.keys()].filter((shapeClass) => familyOf(shapeClass) === family);
    this.apply({ ...this.#choices, ...Object.fromEntries(members.map((shapeClass) => [shapeClass, variant])) });
  }
}
