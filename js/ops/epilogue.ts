// The options that products and convolutions share.
import { ACTIVATIONS, FUNCTIONS } from '#codes';
import * as check from '../check.js';

const activationName = check.oneOf(...ACTIVATIONS);

export const activationCode = (value: unknown): number =>
  FUNCTIONS[check.optional(activationName, 'activation', value) ?? 'identity'];

export const integerResultType: check.Check<string> = check.resultType('i32', 'i16', 'i8', 'u8', 'f32');
