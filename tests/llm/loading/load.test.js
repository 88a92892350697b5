// loadModel: split files and shards, progress, abort, what it refuses, and that it leaves nothing behind.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { after, afterEach, test } from 'node:test';
import { createContext } from 'webgemm';
import { loadModel } from 'webgemm/llm';
import { Random } from '../../suite/random.js';
import { writeFolder } from './disk.js';
import { assertFails, host, patched, streamOf, temporaryFolder, until } from './helpers.js';
import { encodeFloats } from './noise.js';
import { folderFiles, folderTensors, ggufContents, ggufFile, json } from './seeded.js';
import { typed, u32, utf8, writeGguf, writeSplitGguf } from './writers.js';

const LLAMA = { architecture: 'llama', type: 'Q8_0' };
const CONTENTS = ggufContents(LLAMA);
const FILE = writeGguf(CONTENTS);
/** The first has no tensors, and the last cut falls between a layer's keys and its queries. */
const PARTS = writeSplitGguf(CONTENTS, [0, 2]);
const FOLDER = { architecture: 'llama', type: 'BF16' };
const PROMPT = [5, 200, 17, 99];

const ctx = await createContext({ backend: 'wasm', threads: 1 });
after(() => ctx.dispose());
afterEach(() => assert.deepEqual([ctx.memory().tensors, ctx.memory().bytes], [0, 0]));

async function scoresOf(source, options) {
  const model = await loadModel(ctx, source, options);
  return model.logits(PROMPT).finally(model.dispose);
}

/** Loads, and checks that the progress rises to the total of `files`. */
async function scoresWithProgress(source, files) {
  const reports = [];
  const scores = await scoresOf(source, { onProgress: (...report) => reports.push(report) });
  const total = files.reduce((sum, { length }) => sum + length, 0);
  assert.deepEqual(reports.at(-1), [total, total]);
  assert.ok(reports.every(([loaded], i) => loaded >= (reports[i - 1]?.[0] ?? 0)));
  assert.ok(reports.every(([, stated]) => stated === undefined || stated === total));
  return scores;
}

test('a split file, from sources of any kinds, is the same model as the whole', async (t) => {
  const { origin, log } = await host(t, { ...PARTS });
  const expected = await scoresWithProgress(FILE, [FILE]);
  const mixed = [streamOf(PARTS[0], 999).stream, new Blob([PARTS[1]]), new Response(PARTS[2])];
  assert.deepEqual(await scoresWithProgress(mixed, PARTS), expected);
  assert.deepEqual(await scoresWithProgress([`${origin}/0`, `${origin}/1`, `${origin}/2`], PARTS), expected);
  assert.deepEqual(
    log.filter((entry) => !entry.startsWith('HEAD')),
    ['0', '1', '2'],
  );
});

test('parts that are missing or out of order are refused, and their streams are stopped', async () => {
  await assertFails(loadModel(ctx, PARTS[0]), 'load-failed', /one of the 3 parts.*1 file was given/);
  await assertFails(loadModel(ctx, [FILE, FILE]), 'load-failed', /source\[0\] is a whole model, but 2 files/);
  const streams = [0, 2, 1].map((index) => streamOf(PARTS[index], 100));
  const loading = loadModel(
    ctx,
    streams.map(({ stream }) => stream),
  );
  await assertFails(loading, 'load-failed', /source\[1\] has split.no 2/);
  assert.deepEqual(
    streams.map(({ isCancelled }) => isCancelled),
    [true, true, true],
  );
});

test('a folder is the same model from a path and a URL, whole or in shards', async (t) => {
  const files = folderFiles({ ...FOLDER, shards: 4 });
  const shards = Object.keys(files).flatMap((name) => (name.endsWith('.safetensors') ? [files[name]] : []));
  const expected = await scoresOf({ folder: await writeFolder(await temporaryFolder(t), folderFiles(FOLDER)) });
  // As a development server answers for what it lacks.
  const { origin } = await host(t, { ...files, 'generation_config.json': utf8('<!doctype html>') });
  assert.deepEqual(await scoresWithProgress({ folder: origin }, shards), expected);
  assert.deepEqual(await scoresWithProgress({ folder: new URL(`${origin}/?gzip`) }, shards), expected);
});

test('bits quantizes a folder as it loads', async (t) => {
  const wide = { ...FOLDER, sizes: { width: 256, feedForward: 512 } };
  const folder = await writeFolder(await temporaryFolder(t), folderFiles(wide));
  const sizes = [];
  for (const bits of [undefined, 8, 4]) {
    const model = await loadModel(ctx, { folder, bits }, { contextLength: 8 });
    sizes.push(ctx.memory().bytes);
    model.dispose();
  }
  assert.deepEqual(
    sizes.map((size) => Math.round((16 * size) / sizes[0])),
    [16, 9, 5],
  );
});

test("the context is 4,096 positions, the model's own if that is less, or what was asked for", async () => {
  const infoOf = async (own, contextLength) => {
    const model = await loadModel(ctx, ggufFile({ ...LLAMA, gguf: { context_length: own } }), { contextLength });
    model.dispose();
    return model.info;
  };
  assert.deepEqual(await infoOf(8192), { architecture: 'llama', contextLength: 4096, vocabularySize: 300 });
  assert.equal((await infoOf(100)).contextLength, 100);
  assert.equal((await infoOf(8192, 5000)).contextLength, 5000);
  await assertFails(infoOf(100, 101), 'invalid-argument', /contextLength is 101.*100/);
});

test('a context too long for the caches is refused by name, before the weights are read', async () => {
  const source = streamOf(ggufFile({ ...LLAMA, gguf: { context_length: 2 ** 24 } }), 1000);
  await assertFails(
    loadModel(ctx, source.stream, { contextLength: 2 ** 24 }),
    'too-large',
    /^contextLength is 16777216/,
  );
  assert.ok(source.isCancelled && source.sent <= 10_000, `${source.sent} bytes`);
});

test('the default context shrinks until a cache is within the limit on a tensor', async () => {
  // As a device with a low limit refuses the caches of a model with very many heads.
  const kvCache = (options) => ctx.kvCache({ ...options, ...(options.capacity > 1500 && { heads: 2 ** 20 }) });
  const model = await loadModel({ ...ctx, kvCache }, ggufFile({ ...LLAMA, gguf: { context_length: 8192 } }));
  model.dispose();
  assert.equal(model.info.contextLength, 1024);
});

test('a tied folder may store its table under either name, or both', async (t) => {
  const tied = { ...FOLDER, isTied: true };
  const [table, ...rest] = folderTensors(tied);
  const head = { ...table, name: 'lm_head.weight' };
  const scoresWith = async (tensors, shards) =>
    scoresOf({ folder: await writeFolder(await temporaryFolder(t), folderFiles({ ...tied, shards }, tensors)) });
  const expected = await scoresWith([table, ...rest]);
  assert.deepEqual(await scoresWith([head, ...rest]), expected);
  assert.deepEqual(await scoresWith([{ ...head, data: head.data.map(() => 0) }, table, ...rest]), expected);
  assert.deepEqual(await scoresWith([head, ...rest, table], 2), expected);
});

test('the end of the context stops a download that has stalled', async () => {
  const [own, source] = [await createContext({ backend: 'wasm', threads: 1 }), streamOf(FILE, 100, 100)];
  const loading = loadModel(own, source.stream);
  await until(() => source.sent >= 100);
  own.dispose();
  await assertFails(loading, 'disposed', /disposed/);
  assert.ok(source.isCancelled);
});

test('bad arguments are refused', async () => {
  const ended = await createContext({ backend: 'wasm', threads: 1 });
  ended.dispose();
  await assertFails(loadModel(ended, FILE), 'disposed', /disposed/);
  await assertFails(loadModel('model.gguf'), 'invalid-argument', /^ctx is 'model.gguf'/);
  await assertFails(loadModel(ctx, []), 'invalid-argument', /^source is \[\]/);
  await assertFails(loadModel(ctx, [FILE, null]), 'invalid-argument', /^source\[1\] is null/);
  await assertFails(loadModel(ctx, { bits: 4 }), 'invalid-argument', /^source.folder is undefined/);
  await assertFails(loadModel(ctx, { folder: '.', bits: 5 }), 'invalid-argument', /^source.bits is 5/);
  await assertFails(loadModel(ctx, FILE, { contextLength: 0 }), 'invalid-argument', /^contextLength is 0/);
  await assertFails(loadModel(ctx, FILE, { bits: 4 }), 'invalid-argument', /unknown key 'bits'/);
});

test('a GGUF file that we cannot compute rightly is refused by name, on its header alone', async () => {
  const withKeys = (metadata) => ({ ...CONTENTS, metadata: { ...CONTENTS.metadata, ...metadata } });
  const withTensors = (edit) => ({ ...CONTENTS, tensors: CONTENTS.tensors.flatMap(edit) });
  const editing = (name, edit) => withTensors((tensor) => (tensor.name === name ? edit(tensor) : tensor));
  const refusals = [
    [withKeys({ 'general.architecture': 'mamba' }), /'mamba'.*llama, qwen2, qwen3, phi3, gemma3/],
    [withKeys({ 'general.architecture': 'constructor' }), /'constructor'/],
    [withKeys({ 'tokenizer.ggml.model': 't5' }), /^source gives tokenizer.ggml.model as 't5'/],
    [withKeys({ 'llama.expert_count': 8 }), /llama.expert_count as 8.*experts/],
    [withKeys({ 'llama.rope.scaling.type': 'yarn' }), /rope.scaling.type as 'yarn'/],
    [withKeys({ 'llama.attention.causal': false }), /attention.causal as false/],
    [withKeys({ 'llama.embedding_length': undefined }), /lacks llama.embedding_length/],
    [withKeys({ 'llama.attention.head_count': [4, 2] }), /head_count as \[4, 2\]/],
    [withKeys({ 'llama.attention.head_count_kv': 3 }), /4 heads, no multiple of its 3/],
    [withKeys({ 'llama.attention.value_length': 8 }), /value_length as 8/],
    [withKeys({ 'llama.rope.dimension_count': 18 }), /rotates 18 values/],
    [withKeys({ 'llama.rope.freq_base': typed('f32', NaN) }), /freq_base as NaN/],
    [withKeys({ 'llama.block_count': 4e9 }), /block_count as 4000000000/, 'too-large'],
    [withKeys({ 'llama.attention.key_length': 512 }), /key_length as 512.*256/, 'too-large'],
    [withKeys({ 'llama.block_count': 1 }), /tensor 'blk.1.attn_k.weight', which this llama model has no place for/],
    [withKeys({ 'llama.feed_forward_length': 128 }), /ffn_down.weight' the shape \[64, 96\].*\[64, 128\]/],
    [editing('blk.1.attn_v.weight', () => []), /lacks tensor 'blk.1.attn_v.weight'/],
    [editing('output_norm.weight', (norm) => ({ ...norm, type: 'I32' })), /output_norm.weight' the type I32/],
    [editing('output.weight', (all) => ({ ...all, type: 'I32', data: new Uint8Array(76_800) })), /type I32.*Q4_K/],
  ];
  for (const [contents, message, code = 'load-failed'] of refusals) {
    const source = streamOf(writeGguf(contents), 1000);
    await assertFails(loadModel(ctx, source.stream), code, message);
    assert.ok(source.isCancelled && source.sent <= 10_000, `${message}: ${source.sent} bytes`);
  }
});

test('a folder that we cannot compute rightly is refused by name, on its config alone', async (t) => {
  const refusals = [
    [{ model_type: 'mixtral' }, /model_type as 'mixtral'.*llama, mistral/],
    [{ num_local_experts: 8 }, /num_local_experts as 8/],
    [{ rope_scaling: { type: 'dynamic', factor: 2 } }, /rope_scaling.type as 'dynamic'/],
    [{ rope_parameters: { rope_type: 'llama3', factor: 2 } }, /lacks rope_parameters.original_max/],
    [{ quantization_config: { quant_method: 'awq' } }, /quantization_config/],
    [{ hidden_act: 'relu' }, /hidden_act as 'relu'/],
    [{ model_type: 'gemma3_text', use_bidirectional_attention: true }, /use_bidirectional_attention/],
    [{ model_type: 'phi3', rope_scaling: { type: 'longrope', short_factor: [1] } }, /short_factor as \[1\].* 8 /],
  ];
  for (const [config, message] of refusals) {
    const { origin, log } = await host(t, folderFiles({ ...FOLDER, config }));
    await assertFails(loadModel(ctx, { folder: origin }), 'load-failed', message);
    assert.deepEqual(log, ['config.json']);
  }
});

test("a folder's broken or missing file is named, and none is left open", async (t) => {
  const [files, tensors] = [folderFiles({ ...FOLDER, shards: 2 }), folderTensors(FOLDER)];
  const [index, shard] = ['model.safetensors.index.json', 'model-00002-of-00002.safetensors'];
  const without = (name) => Object.fromEntries(Object.entries(files).filter(([key]) => key !== name));
  const poisoned = { ...tensors[0], data: patched(tensors[0].data, 0, encodeFloats('BF16', [NaN])) };
  const faults = [
    [{ ...files, 'config.json': utf8('<html>') }, /config.json is an HTML page/],
    [{ ...files, 'tokenizer.json': utf8('{"model":') }, /tokenizer.json has a text that is not valid JSON/],
    [
      { ...files, 'tokenizer.json': utf8('version https://git-lfs.github.com/') },
      /tokenizer.json is a Git LFS pointer/,
    ],
    [{ ...files, 'chat_template.jinja': json({ error: 'Expired' }) }, /jinja is JSON, not a chat template/],
    [without('tokenizer.json'), /tokenizer.json could not be read/],
    [without(shard), /00002.safetensors could not be read/],
    [{ ...files, [shard]: files[shard].subarray(0, -1) }, /00002.safetensors is cut short/],
    [{ ...files, [index]: json({ weight_map: { a: '../other.safetensors' } }) }, /shard '..\/other.safetensors'/],
    [folderFiles(FOLDER, tensors.slice(1)), /lacks tensor 'lm_head.weight'/],
    [folderFiles(FOLDER, tensors.toSpliced(5, 1)), /lacks tensor 'model.layers.0.mlp.up_proj.weight'/],
    [folderFiles(FOLDER, tensors.with(0, poisoned)), /tensor 'lm_head.weight', which cannot be imported.*NaN/],
  ];
  const descriptors = () => readdirSync('/dev/fd').length;
  const before = descriptors();
  for (const [contents, message] of faults) {
    const folder = await writeFolder(await temporaryFolder(t), contents);
    await assertFails(loadModel(ctx, { folder, bits: 8 }), 'load-failed', message);
  }
  await until(() => descriptors() <= before);
});

test('a stream that is cut, aborted or fails among the weights leaves nothing behind', async () => {
  const half = FILE.length >> 1;
  await assertFails(loadModel(ctx, streamOf(FILE.subarray(0, half), 4096).stream), 'load-failed', /cut short.*blk/);

  const [source, controller] = [streamOf(FILE, 4096, half), new AbortController()];
  const loading = loadModel(ctx, source.stream, { signal: controller.signal });
  await until(() => source.sent >= half);
  assert.ok(ctx.memory().tensors > 0);
  controller.abort();
  await assert.rejects(loading, { name: 'AbortError' });
  assert.ok(source.isCancelled);
  await assert.rejects(loadModel(ctx, FILE, { signal: controller.signal }), { name: 'AbortError' });

  const onProgress = (loaded) => assert.ok(loaded < half, "the app's own error");
  await assert.rejects(loadModel(ctx, streamOf(FILE, 4096).stream, { onProgress }), /the app's own error/);
});

test('an abort at any point of the file rejects with its reason', async () => {
  for (let at = 0; at < FILE.length + 20_000; at += 20_000) {
    const controller = new AbortController();
    const onProgress = (loaded) => loaded >= Math.min(at, FILE.length) && controller.abort('stop');
    const loading = loadModel(ctx, streamOf(FILE, 4096).stream, { signal: controller.signal, onProgress });
    await assert.rejects(loading, (reason) => reason === 'stop');
    assert.equal(ctx.memory().tensors, 0);
  }
});

test('a model whose header is damaged at random works, or is refused with a typed error', async () => {
  const random = new Random('models');
  const text = String.fromCharCode(...FILE.subarray(0, 20_000));
  // The vocabulary is most of the header, and the least of its risks.
  const regions = [
    [0, text.indexOf('<0x00>')],
    [text.indexOf('tokenizer.ggml.unknown'), text.indexOf('token_embd.weight') + 50],
  ];
  const outcomes = new Set();
  for (let round = 0; round < Number(process.env.WEBGEMM_FUZZ_ROUNDS ?? 400); round++) {
    const damage = random.chance() ? random.bytes(1) : u32(random.pick([0, 1, 2, 64, 2 ** 31]));
    try {
      await scoresOf(patched(FILE, random.int(...random.pick(regions)), damage));
      outcomes.add('works');
    } catch (error) {
      assert.equal(error.name, 'WebGemmError', `round ${round}: ${error.stack}`);
      outcomes.add('refused');
    }
    assert.equal(ctx.memory().bytes, 0, `round ${round}`);
  }
  assert.equal(outcomes.size, 2);
});

test('loading and disposing ten times does not grow', async () => {
  const file = ggufFile({ ...LLAMA, sizes: { width: 512, feedForward: 1024 } });
  const sizes = [];
  for (let round = 0; round < 10; round++) {
    await scoresOf(file);
    sizes.push([ctx.memory().reservedBytes, ctx[Symbol.for('webgemm.internals')].heapBytes()]);
  }
  assert.ok(
    sizes[9].every((size, i) => size <= sizes[1][i]),
    JSON.stringify(sizes),
  );
});
