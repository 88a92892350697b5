// Renders messages through the model's template, and notes which of the result came from them and so is not markup.
import { Template } from '@huggingface/jinja';
import { WebGemmError } from 'webgemm';
import { isMarkup } from './encode.js';
import type { Vocabulary } from './vocabulary.js';

export interface Message {
  role: string;
  content: string;
}

export interface RenderedChat {
  text: string;
  /** The offsets at which no markup may start. */
  quoted: ReadonlySet<number>;
}

/** The first of Unicode's noncharacters, which are meant for such marks. */
const FIRST_MARK = 0xfdd0;

function unusedCharacter(texts: readonly string[]): string {
  const used = new Set(texts.join(''));
  let code = FIRST_MARK;
  while (used.has(String.fromCodePoint(code))) code++;
  return String.fromCodePoint(code);
}

/** Puts `mark` before each place in the messages at which one of `spellings` starts. */
function marked(messages: readonly Message[], spellings: Iterable<string>, mark: string): Message[] {
  const markIn = (text: string): string => {
    const starts = new Set<number>();
    for (const spelling of spellings)
      for (let at = text.indexOf(spelling); at >= 0; at = text.indexOf(spelling, at + 1)) starts.add(at);
    const cuts = [0, ...Uint32Array.from(starts).sort()];
    return cuts.map((start, i) => text.slice(start, cuts[i + 1])).join(mark);
  };
  return messages.map(({ role, content }) => ({ role: markIn(role), content: markIn(content) }));
}

function unmarked(rendered: string, mark: string): RenderedChat {
  const parts = rendered.split(mark);
  let offset = 0;
  return { text: parts.join(''), quoted: new Set(parts.slice(0, -1).map((part) => (offset += part.length))) };
}

/** The library's own raise_exception throws the same kind of error as a feature that it lacks, so ours takes its place. */
const PRELUDE = '{% set raise_exception = refuse_messages %}\n';

function refuseMessages(reason: unknown): never {
  throw new WebGemmError('invalid-argument', `the model's chat template refused messages: ${reason}`);
}

function parse(source: string | undefined): Template {
  if (!source) throw new WebGemmError('unavailable', 'the model has no chat template; use generate');
  try {
    return new Template(PRELUDE + source);
  } catch (cause) {
    const message = `the model's chat template cannot be parsed: ${(cause as Error).message}`;
    throw new WebGemmError('unavailable', message, { cause });
  }
}

export function chatRendererOf(vocabulary: Vocabulary): (messages: readonly Message[]) => RenderedChat {
  const { spellings, bos, eos, chatTemplate } = vocabulary;
  const markup = vocabulary.added.filter((token) => token.spelling && isMarkup(token)).map(({ spelling }) => spelling);
  const openers = new Set(markup.map(([first]) => first!));
  const variables = { add_generation_prompt: true, bos_token: spellings[bos!] ?? '', eos_token: spellings[eos!] ?? '' };
  // Parsed at the first chat, so that a model whose template is broken can still generate.
  let template: Template | undefined;

  function render(messages: readonly Message[]): string {
    template ??= parse(chatTemplate);
    try {
      return template.render({ ...variables, messages, refuse_messages: refuseMessages });
    } catch (cause) {
      if (cause instanceof WebGemmError) throw cause;
      const message = `the model's chat template cannot be rendered: ${(cause as Error).message}`;
      throw new WebGemmError('unavailable', message, { cause });
    }
  }

  return (messages) => {
    const plain = render(messages);
    const mark = unusedCharacter([plain, ...messages.flatMap(({ role, content }) => [role, content])]);
    // Marking each character that could open markup holds even if the template joins or trims the messages.
    const chat = unmarked(render(marked(messages, openers, mark)), mark);
    if (chat.text === plain) return chat;
    // The marks hid something that the template looks for, such as Qwen3's </think>. So only whole spellings get one.
    return unmarked(render(marked(messages, markup, mark)), mark);
  };
}
