// Small stand-ins for a decoder, whose scores the tests can work out, in models with a real sampler and tokenizer.
import { add, cast, gather, mul, reshape, slice } from 'webgemm';
import { makeLanguageModel } from '../../../js/llm/generation/index.ts';
import { textOfGguf } from '../../../js/llm/text/index.ts';
import { Random } from '../../suite/random.js';

/** Keeps a log of its calls. `run(tokens)` takes in the tokens, and gives the scores after them. */
class FakeDecoder {
  length = 0;
  maxChunk = 4;
  calls = [];
  isDisposed = false;

  constructor(vocabularySize, contextLength, run) {
    this.info = { architecture: 'fake', vocabularySize, contextLength };
    this.run = run;
  }

  truncate(length) {
    if (length > this.length) throw new Error(`truncated to ${length} of ${this.length}`);
    this.length = length;
  }

  forward(tokens, name = 'forward') {
    const [count] = tokens.shape;
    if (count > this.maxChunk || this.length + count > this.info.contextLength) throw new Error('too many tokens');
    this.onCall?.();
    const scores = this.run(tokens);
    this.calls.push(`${name} ${count}`);
    this.length += count;
    return scores;
  }

  feed(tokens) {
    this.forward(tokens, 'feed').dispose();
  }

  async prepare() {}

  dispose() {
    this.isDisposed = true;
  }
}

async function modelOf(ctx, decoder, spellings, fields = {}) {
  const given = { model: 'llama', tokens: spellings, add_space_prefix: false, add_bos_token: false, ...fields };
  const metadata = new Map(Object.entries(given).map(([key, value]) => [`tokenizer.ggml.${key}`, value]));
  metadata.set('tokenizer.chat_template', '{% for m in messages %}{{ m.content }}</s>{% endfor %}');
  return { decoder, model: makeLanguageModel(ctx, decoder, await textOfGguf('fake.gguf', metadata)) };
}

/** Token i is spelled 'i,', and the end token is one that the decoder does not have. */
const numberedModel = (ctx, decoder, size = decoder.info.vocabularySize) =>
  modelOf(ctx, decoder, [...Array.from({ length: size }, (_, id) => `${id},`), '</s>'], { eos_token_id: size });

/** Its scores are always the same. */
export async function constantModel(ctx, scores) {
  const values = Float32Array.from(scores);
  const { model } = await numberedModel(ctx, new FakeDecoder(scores.length, 1e5, () => ctx.tensor(values)));
  return model;
}

const BYTES = Array.from({ length: 256 }, (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`);
export const END = 2;
export const byte = (value) => 3 + value;

/** After a prompt of `start` tokens, it says `script`, whose items are tokens or the spellings of new ones. */
export async function scriptedModel(ctx, script, { start = 1, ...fields } = {}) {
  const spellings = ['<unk>', '<s>', '</s>', ...BYTES, ...new Set(script.filter((item) => typeof item === 'string'))];
  const tokens = script.map((item) => (typeof item === 'string' ? spellings.indexOf(item) : item));
  const decoder = new FakeDecoder(spellings.length, 64, ({ shape }) => {
    const next = tokens[decoder.length + shape[0] - start] ?? END;
    return ctx.tensor(Float32Array.from(spellings, (_, id) => (id === next ? 100 : 0)));
  });
  return { ...(await modelOf(ctx, decoder, spellings, fields)), tokens };
}

const [STATES, SIZE] = [256, 50];
const random = new Random('hashing');
const TABLE = Float32Array.from({ length: STATES * SIZE }, () => random.real(-2, 2));

export function hashedScores(tokens) {
  const state = tokens.reduce((before, token) => (before * 5 + token + 1) % STATES, 0);
  return TABLE.slice(state * SIZE, (state + 1) * SIZE);
}

export function hashedGreedy(prompt, count) {
  const tokens = [...prompt];
  for (let i = 0; i < count; i++) {
    const scores = hashedScores(tokens);
    tokens.push(scores.indexOf(Math.max(...scores)));
  }
  return tokens.slice(prompt.length);
}

/** Its scores go by a hash of all the tokens in its cache, made on the device, so a wrong cache gives other scores. */
export function hashingModel(ctx, contextLength = 64) {
  const table = ctx.tensor(TABLE, [STATES, SIZE]);
  const states = [ctx.tensor(Int32Array.of(0))];
  const advance = (state, token) => cast(cast(add(add(mul(state, 5), token), 1), 'u8'), 'i32');
  const decoder = new FakeDecoder(SIZE, contextLength, (tokens) =>
    ctx.scope(() => {
      for (const state of states.splice(decoder.length + 1)) state.dispose();
      for (let i = 0; i < tokens.shape[0]; i++)
        states.push(ctx.keep(advance(states.at(-1), slice(tokens, { start: i, end: i + 1 }))));
      return reshape(gather(table, states.at(-1)), [SIZE]);
    }),
  );
  decoder.tensors = () => states.length + 1;
  decoder.dispose = () => {
    decoder.isDisposed = true;
    for (const tensor of [table, ...states.splice(0)]) tensor.dispose();
  };
  return numberedModel(ctx, decoder);
}
