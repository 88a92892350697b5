// The language model that users hold, over a decoder and its text.
import { type Context, WebGemmError } from 'webgemm';
import { DISPOSE } from '../../handle.js';
import type { Decoder } from '../model/decoder.js';
import type { TextCodec } from '../text/index.js';
import type { LanguageModel } from '../types.js';
import { messagesOf, promptOf, settingsOf, string, tokensOf } from './arguments.js';
import { type Host, Reply } from './reply.js';
import { Samplers } from './sampler.js';
import { Sequence } from './sequence.js';
import { Turns } from './turns.js';

const disposedError = (): WebGemmError => new WebGemmError('disposed', 'the model was disposed');

/** The model takes over the decoder, and disposes of it. */
export function makeLanguageModel(ctx: Context, decoder: Decoder, text: TextCodec): LanguageModel {
  const info = Object.freeze({ ...decoder.info });
  const [turns, sequence, samplers] = [new Turns(), new Sequence(ctx, decoder), new Samplers(ctx, info.vocabularySize)];
  let isDisposed = false;

  function check(): void {
    if (isDisposed) throw disposedError();
  }

  function dispose(): void {
    if (isDisposed) return;
    isDisposed = true;
    turns.endAll(disposedError());
    samplers.dispose();
    decoder.dispose();
  }

  const host: Host = { ctx, decoder, sequence, samplers, turns, ends: text.ends, check };
  return {
    info,
    tokenize(given) {
      check();
      return text.tokenize(string('text', given));
    },
    detokenize(tokens) {
      check();
      return text.detokenize(tokensOf('tokens', tokens, info));
    },
    chat(messages, options) {
      check();
      const settings = settingsOf(options);
      const prompt = promptOf('the prompt of messages', text.tokenizeChat(messagesOf(messages)), info);
      return new Reply(host, prompt, settings, text.stream(true));
    },
    generate(given, options) {
      check();
      const settings = settingsOf(options);
      const tokens = typeof given === 'string' ? text.tokenizePrompt(given) : given;
      const prompt = promptOf('prompt', tokens, info, 'a string or an array of tokens');
      return new Reply(host, prompt, settings, text.stream(false));
    },
    async logits(tokens) {
      check();
      const prompt = promptOf('tokens', tokens, info);
      const turn = await turns.take();
      try {
        turn.check();
        sequence.rewind(prompt);
        await turn.wait(sequence.prepare(prompt));
        return await sequence.run(prompt, turn, (scores) => turn.wait(sequence.watch(scores.data('f32'))));
      } finally {
        turn.end();
      }
    },
    dispose,
    [DISPOSE]: dispose,
  };
}
