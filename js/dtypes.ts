// The dtypes as JavaScript sees them, from the table that Rust declares.
import { DTYPES } from '#codes';
import { type Check, oneOf } from './check.js';
import type { DType } from './types.js';

export const dtypeName: Check<DType> = oneOf(...DTYPES.map(({ name }) => name));

export const dtypeOfCode = (code: number): DType => DTYPES[code]!.name;

export const rowOf = (dtype: DType): (typeof DTYPES)[number] => DTYPES.find(({ name }) => name === dtype)!;
