// The codecs of the small vocabularies, and what llama.cpp made of them.
import { readFileSync } from 'node:fs';
import { textOfGguf } from '../../../js/llm/text/index.ts';
import { vocabularyNamed } from './vocabularies.js';

export const EXPECTED = JSON.parse(readFileSync(new URL('expected.json', import.meta.url)));

export const codecOf = (name, template) =>
  textOfGguf(name, new Map(Object.entries({ ...vocabularyNamed(name), 'tokenizer.chat_template': template })));
