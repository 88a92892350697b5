// What the model is told of a conversation: as many of its latest exchanges as leave room for a reply.
import { WebGemmError } from 'webgemm';
import type { Generation, LanguageModel } from 'webgemm/llm';

/** Earlier messages may fill the context up to this share. The rest is for the reply. */
const PROMPT_SHARE = 0.75;
/** Prose has about four. A paste that is far too long is refused unread, as tokenizing it would freeze the page. */
const MAX_CHARACTERS_PER_TOKEN = 16;
/** Lower than the default, at which small models ramble. */
const TEMPERATURE = 0.4;

export interface Exchange {
  readonly question: string;
  readonly answer: string;
}

/** A reply does no work until it is read, so asking for one only tries the template. */
export function canChat(model: LanguageModel): boolean {
  try {
    model.chat([{ role: 'user', content: 'Hi' }]);
    return true;
  } catch {
    return false;
  }
}

/** Undefined if the prompt is longer than the context. A model that cannot chat goes on from the question alone. */
function prepare(model: LanguageModel, earlier: readonly Exchange[], question: string, signal: AbortSignal) {
  const options = { temperature: TEMPERATURE, signal };
  const messages = earlier.flatMap((exchange) => [
    { role: 'user', content: exchange.question },
    { role: 'assistant', content: exchange.answer },
  ]);
  try {
    if (!canChat(model)) return model.generate(question, options);
    return model.chat([...messages, { role: 'user', content: question }], options);
  } catch (error) {
    if (error instanceof WebGemmError && error.code === 'too-large') return undefined;
    throw error;
  }
}

export interface Fitted {
  readonly reply: Generation;
  /** The end of the history, which the prompt holds. */
  readonly remembered: readonly Exchange[];
}

/**
 * The reply to `question`, not yet started, or undefined if the question alone fills the context. Half the history goes
 * at a time, since the model must read what is left anew after each cut.
 */
export function fitReply(
  model: LanguageModel,
  history: readonly Exchange[],
  question: string,
  signal: AbortSignal,
): Fitted | undefined {
  const { contextLength } = model.info;
  if (question.length > contextLength * MAX_CHARACTERS_PER_TOKEN) return undefined;
  for (let remembered = history; ; remembered = remembered.slice(Math.ceil(remembered.length / 2))) {
    const reply = prepare(model, remembered, question, signal);
    const limit = remembered.length > 0 ? contextLength * PROMPT_SHARE : contextLength;
    if (reply && reply.summary.promptTokens < limit) return { reply, remembered };
    if (remembered.length === 0) return undefined;
  }
}
