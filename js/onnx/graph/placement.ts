// Puts a graph's constants where its steps need them: packed, on the device, or on the host.
import { Pacer } from '../../sources/waiting.js';
import { blame } from '../run/evaluate.js';
import { Value } from '../values/value.js';
import type { HostNeeds } from './host.js';
import type { Resources } from './resources.js';
import type { Graph, Step } from './step.js';

/** Constants of so few elements are mostly shapes and numbers. Any other use uploads them into its recording. */
const FEW_ELEMENTS = 8;

class Placement {
  readonly values = new Map<string, Value>();
  readonly #pacer = new Pacer();

  constructor(
    private readonly graph: Graph,
    private readonly needs: HostNeeds,
    private readonly resources: Resources,
  ) {}

  /** Gives the places of the inputs that the step now does without. */
  async #pack(step: Step): Promise<number[]> {
    const constants = step.inputs.map((name) => this.graph.constants.get(name));
    const places: number[] = [];
    for (const packing of step.packings) places.push(...(await packing(constants, step, this.resources)));
    return places;
  }

  /** Stands in for a packed constant, unless another step reads that as it is. */
  #leaveOut(name: string): void {
    if (!this.graph.constants.has(name) || this.values.has(name)) return;
    this.values.set(name, new Value(this.resources.ctx, 'float32', [], {}));
  }

  async place(name: string, isForDevice: boolean): Promise<void> {
    const value = this.graph.constants.get(name)?.value;
    if (!value) return;
    const mustBeRead = this.needs.reads.has(name) && !value.numbers;
    const isFew = value.numbers !== undefined && value.count <= FEW_ELEMENTS;
    if (isForDevice && !mustBeRead && !isFew) this.resources.pin(value);
    this.values.set(name, mustBeRead ? await value.read() : value);
    await this.#pacer.pause();
  }

  async prepare(step: Step): Promise<void> {
    const packed = new Set(await this.#pack(step));
    for (const [place, name] of step.inputs.entries()) {
      if (packed.has(place)) this.#leaveOut(name);
      else await this.place(name, !this.needs.steps.has(step) && !step.hostInputs.includes(place));
    }
  }
}

/** Gives the constants that the steps read, by name. */
export async function placeConstants(
  graph: Graph,
  needs: HostNeeds,
  resources: Resources,
): Promise<Map<string, Value>> {
  const placement = new Placement(graph, needs, resources);
  // From the last step, so that a tied table of embeddings finds the weights of the output layer.
  for (const step of graph.steps.toReversed()) {
    await placement.prepare(step).catch((error) => Promise.reject(blame(step.label, error)));
  }
  for (const name of graph.outputs) await placement.place(name, true);
  return placement.values;
}
