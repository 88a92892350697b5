// What an app does with Transformers.js. Nothing here knows of webgemm, and each result is JSON.

const numbersOf = ({ data }) => Array.from(data, Number);

/** Lends `use` a pipeline. `device` and `dtype` are the library's options. */
async function withPipeline(hf, task, { model, device, dtype = 'fp32' }, use) {
  const pipeline = await hf.pipeline(task, model, { device, dtype });
  return use(pipeline).finally(() => pipeline.dispose());
}

/** Gives a set, which will hold each place in which the decoder is given a cache that it made. */
function watchCaches({ model: { sessions } }) {
  const session = sessions.decoder_model_merged ?? sessions.model;
  const [run, locations] = [session.run.bind(session), new Set()];
  session.run = (feeds) => {
    for (const [name, { size, location }] of Object.entries(feeds))
      if (name.startsWith('past_key_values') && size > 0) locations.add(location);
    return run(feeds);
  };
  return locations;
}

const SENTENCES = ['The weather is lovely today.', 'I could hardly stay awake through this dull and overlong film.'];

const SCENARIOS = {
  embed: (hf, settings) =>
    withPipeline(hf, 'feature-extraction', settings, async (embed) =>
      numbersOf(await embed(SENTENCES, { pooling: 'mean', normalize: true })),
    ),

  generate: (hf, settings) =>
    withPipeline(hf, 'text-generation', settings, async (generate) => {
      const caches = watchCaches(generate);
      const texts = [];
      for (const prompt of settings.prompts)
        texts.push((await generate(prompt, { max_new_tokens: settings.tokens, do_sample: false }))[0].generated_text);
      return { texts, caches: [...caches] };
    }),

  transcribe: (hf, settings) =>
    withPipeline(hf, 'automatic-speech-recognition', settings, async (transcribe) => {
      const caches = watchCaches(transcribe);
      const { text } = await transcribe(Float32Array.from(settings.sound), { language: 'en' });
      return { texts: [text], caches: [...caches] };
    }),

  classifyText: (hf, settings) =>
    withPipeline(hf, 'text-classification', settings, async (classify) =>
      (await classify(SENTENCES, { top_k: 2 })).flat(),
    ),

  /** The image has the size that the model's processor resizes to, since Node and a page resize differently. */
  classifyImage: (hf, settings) =>
    withPipeline(hf, 'image-classification', settings, (classify) => {
      const { side } = settings;
      const shade = (_, i) => 128 + 127 * Math.sin(Math.hypot((i / 3) % side, i / 3 / side) / 5 + (i % 3));
      return classify(new hf.RawImage(Uint8ClampedArray.from({ length: side * side * 3 }, shade), side, side, 3));
    }),

  /** The graphs that the library carries within itself. */
  async smallGraphs(hf) {
    const waves = (...dims) => {
      const values = Float32Array.from({ length: dims.reduce((a, b) => a * b) }, (_, i) => Math.sin(i * i));
      return new hf.Tensor('float32', values, dims);
    };
    const resized = (mode, size) => hf.interpolate_4d(waves(1, 2, 7, 9), { mode, size });
    const [topValues, topIndices] = await hf.topk(waves(3, 50), 4);
    const results = {
      topValues,
      topIndices,
      matmul: await hf.matmul(waves(2, 5, 7), waves(7, 3)),
      rfft: await hf.rfft(waves(2, 20), new hf.Tensor('int64', [-1n], [])),
      slice: await hf.slice(waves(4, 9), [1, 7], [3, 0], [0, 1], [1, -2]),
    };
    for (const mode of ['nearest', 'bilinear', 'bicubic']) {
      results[`${mode} up`] = await resized(mode, [12, 20]);
      results[`${mode} down`] = await resized(mode, [4, 5]);
    }
    const entries = Object.entries(results).map(([name, each]) => [name, { dims: each.dims, data: numbersOf(each) }]);
    return Object.fromEntries(entries);
  },
};

/** `models` is the folder or the address under which the models lie. */
export function play(hf, { scenario, models, ...settings }) {
  Object.assign(hf.env, {
    localModelPath: models,
    allowLocalModels: true,
    allowRemoteModels: false,
    useBrowserCache: false,
    useFSCache: false,
  });
  return SCENARIOS[scenario](hf, settings);
}
