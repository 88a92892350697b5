// The fields in which a visitor sets a model's free extents, and the inputs' shapes that follow from them.
import { byId, element } from '../shared/dom.ts';
import { formatNumber } from '../shared/format.ts';
import { extentName, freeExtentsOf, type FreeExtent, type Port, type Role } from './extents.ts';
import { bytesOf, type InputPlan } from './inputs.ts';
import { Refusal } from './refusal.ts';

/** Each library holds several copies of the inputs, and a tab that runs out of memory is closed without a word. */
const MAX_INPUT_MEGABYTES = 256;
const MAX_EXTENT = 1e9;

function wholeNumber(what: string, text: string, least: number): number {
  const value = /^\s*\d+\s*$/.test(text) ? Number(text) : NaN;
  if (value >= least && value <= MAX_EXTENT) return value;
  throw new Refusal(
    `${what} must be a whole number from ${least} to ${MAX_EXTENT.toLocaleString('en')}, not “${text}”.`,
  );
}

function checkSize({ inputs }: InputPlan): void {
  const megabytes = inputs.reduce((sum, input) => sum + bytesOf(input), 0) / 1e6;
  if (megabytes <= MAX_INPUT_MEGABYTES) return;
  const limit = `This page makes up to ${MAX_INPUT_MEGABYTES} MB, so choose smaller extents.`;
  throw new Refusal(`The inputs would take ${formatNumber(megabytes)} MB. ${limit}`);
}

export class ExtentFields {
  readonly #inputs: readonly Port[];
  readonly #extents: readonly FreeExtent[];
  /** By the extent's name. */
  readonly #fields = new Map<string, HTMLInputElement>();
  /** A session gives a scalar and an input of unknown rank the same empty shape, so the visitor may give one. */
  readonly #shapeFields = new Map<Port, HTMLInputElement>();

  /** Replaces the page's fields. */
  constructor(inputs: readonly Port[]) {
    this.#inputs = inputs;
    this.#extents = freeExtentsOf(inputs);
    byId('extents').replaceChildren();
    for (const { name, initial } of this.#extents) {
      const oninput = () => this.#updateFollowers(name);
      this.#fields.set(name, addField(name, { value: String(initial), inputMode: 'numeric', oninput }));
    }
    for (const port of inputs.filter(({ shape }) => shape.length === 0)) {
      this.#shapeFields.set(port, addField(`Shape of ${port.name}`, { placeholder: 'A scalar; or say 1, 8' }));
    }
    byId('free-extents').hidden = this.#fields.size + this.#shapeFields.size === 0;
  }

  /** Refuses extents that make no sense. */
  read(): InputPlan {
    const valueOf = ({ name, role }: FreeExtent) => wholeNumber(name, this.#text(name), role === 'past' ? 0 : 1);
    const values = new Map(this.#extents.map((extent) => [extent.name, valueOf(extent)]));
    const firstOf = (wanted: Role) => values.get(this.#extents.find(({ role }) => role === wanted)?.name ?? '');
    const plan = {
      inputs: this.#inputs.map((port) => ({ ...port, dims: this.#dimsOf(port, values) })),
      extents: Object.fromEntries(values),
      past: firstOf('past') ?? 0,
      tokens: firstOf('tokens') ?? 1,
    };
    checkSize(plan);
    return plan;
  }

  #text(name: string): string {
    return this.#fields.get(name)!.value;
  }

  #dimsOf(port: Port, values: Map<string, number>): number[] {
    const typed = this.#shapeFields.get(port)?.value.match(/[^\s,x×[\]]+/g);
    if (typed) return typed.map((text) => wholeNumber(`Each extent of ${port.name}`, text, 0));
    return port.shape.map((extent, axis) =>
      typeof extent === 'number' ? extent : values.get(extentName(port, axis))!,
    );
  }

  #updateFollowers(changed: string): void {
    for (const { name, initial, follows } of this.#extents.filter((extent) => extent.follows.includes(changed))) {
      const leaders = this.#extents.filter((extent) => follows.includes(extent.name));
      const value = leaders.reduce((sum, leader) => sum + Number(this.#text(leader.name)) - leader.initial, initial);
      if (Number.isSafeInteger(value)) this.#fields.get(name)!.value = String(value);
    }
  }
}

function addField(label: string, properties: Partial<HTMLInputElement>): HTMLInputElement {
  const field = element('input', { autocomplete: 'off', ...properties });
  byId('extents').append(element('label', {}, label, field));
  return field;
}
