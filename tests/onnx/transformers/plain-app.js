// An app as it was before webgemm.
import * as hf from '@huggingface/transformers';
import { play } from './scenarios.js';

export const run = async (settings) => ({ result: await play(hf, settings) });
