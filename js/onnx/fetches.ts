// Reads the arguments of `run` that follow its feeds.
import type { Tensor } from 'onnxruntime-common';
import * as check from '../check.js';
import { isTensor } from './tensors/inputs.js';

/** The outputs that are wanted, each with the tensor to fill, if the app gave one. */
export type Fetches = Map<string, Tensor | null>;

const WITHOUT_EFFECT = ['logSeverityLevel', 'logVerbosityLevel', 'tag', 'extra'] as const;

const isTarget = (value: unknown): boolean => value === null || isTensor(value);
const target = check.checker<Tensor | null>('a Tensor or null', isTarget);

function checkOptions(options: unknown): void {
  const { terminate, activeLoraAdapters } = check.options(options, [
    ...WITHOUT_EFFECT,
    'terminate',
    'activeLoraAdapters',
  ]);
  check.absent('terminate', terminate || undefined, 'a run cannot be stopped');
  if ((activeLoraAdapters as unknown[] | undefined)?.length !== 0) {
    check.absent('activeLoraAdapters', activeLoraAdapters, 'adapters are not supported');
  }
}

/** As in onnxruntime-web, `second` is the fetches if it is a list or holds a tensor or null, and else the options. */
export function readFetches(outputNames: readonly string[], second: unknown, third: unknown): Fetches {
  const isList = Array.isArray(second);
  const entries = isList ? second.map((name) => [name, null]) : Object.entries(Object(second));
  if (!isList && !entries.some(([, value]) => isTarget(value))) {
    checkOptions(second);
    checkOptions(third);
    return new Map(outputNames.map((name) => [name, null]));
  }

  checkOptions(third);
  if (entries.length === 0) throw check.invalid('fetches', second, 'a list of at least one output');
  const output = check.oneOf(...outputNames);
  return new Map(entries.map(([name, value]) => [output('a name in fetches', name), target(`fetches.${name}`, value)]));
}
