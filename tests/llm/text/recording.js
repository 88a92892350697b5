// The form in which llama.cpp's tokens are recorded: a short hash for each text.
import { createHash } from 'node:crypto';

export const hashOf = (tokens) => createHash('sha256').update(tokens.join()).digest('hex').slice(0, 6);

/** The vocabularies whose chats are recorded, with whether llama.cpp puts their first token before a prompt. */
export const CHATTING = { smollm: false, 'llama-bpe': true, 'llama-2': true, 'phi-3': false, 'gemma-3': true };
