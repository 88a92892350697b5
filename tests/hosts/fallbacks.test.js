// Each step down from the fastest path works, and leaves a note that says why and what to do.
import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { ISOLATION } from '../../scripts/serve.ts';
import { answering, inChromium, notFound } from './hosts.js';

/** The longest that a context may wait for something that never answers. */
const PATIENCE_MS = 3000;

function assertStep(found, expected, note) {
  assert.deepEqual(found, { ...found, ...expected, right: true });
  assert.equal(found.notes.length, 1, found.notes.join('\n'));
  assert.match(found.notes[0], note);
  const [, waited = 0] = /no answer in (\d+) ms/.exec(found.notes[0]) ?? [];
  assert.ok(Number(waited) < PATIENCE_MS, found.notes[0]);
}

// On a busy machine, a browser's first adapter may take longer than 'auto' waits.
before(() => inChromium(async () => Boolean(await navigator.gpu.requestAdapter())));

const withThreads = ({ probe }) => probe({ backend: 'wasm', threads: 4 });

/** For each fault: its note, and the mock that causes it. */
const USELESS_GPUS = {
  'requestAdapter gives null': [/no adapter/, ({ wrap }) => wrap(GPU.prototype, 'requestAdapter', async () => null)],
  'requestAdapter rejects': [
    /blocked by policy/,
    ({ wrap }) => wrap(GPU.prototype, 'requestAdapter', () => Promise.reject(new Error('blocked by policy'))),
  ],
  'requestAdapter never settles': [
    /requestAdapter gave no answer/,
    ({ wrap }) => wrap(GPU.prototype, 'requestAdapter', () => new Promise(() => {})),
  ],
  'the adapter runs in software': [/swiftshader.*in software/, () => {}],
  'requestDevice rejects': [
    /requestDevice failed.*driver reset/,
    ({ wrap, disguiseAdapter }) => {
      disguiseAdapter();
      wrap(GPUAdapter.prototype, 'requestDevice', () =>
        Promise.reject(new DOMException('driver reset', 'OperationError')),
      );
    },
  ],
  'requestDevice never settles': [
    /requestDevice gave no answer/,
    ({ wrap, disguiseAdapter }) => {
      disguiseAdapter();
      wrap(GPUAdapter.prototype, 'requestDevice', () => new Promise(() => {}));
    },
  ],
  'the device is lost from the start': [
    /device was lost/,
    ({ wrap, disguiseAdapter }) => {
      disguiseAdapter();
      wrap(GPUAdapter.prototype, 'requestDevice', async (request, descriptor) => {
        const device = await request(descriptor);
        device.destroy();
        return device;
      });
    },
  ],
  'the GPU computes nothing': [
    /failed its self-check/,
    ({ wrap, disguiseAdapter }) => {
      disguiseAdapter();
      wrap(GPUComputePassEncoder.prototype, 'dispatchWorkgroups', () => {});
    },
  ],
};

for (const [fault, [note, mock]] of Object.entries(USELESS_GPUS)) {
  test(`'auto' picks wasm if ${fault}`, async () => {
    const found = await inChromium(`(tools) => ((${mock})(tools), tools.probe({ threads: 1 }))`);
    assertStep(found, { backend: 'wasm' }, note);
    assert.match(found.notes[0], /hardware acceleration/);
  });
}

test("'auto' picks a hardware adapter that passes the self-check", async () => {
  const found = await inChromium(({ disguiseAdapter, probe }) => {
    disguiseAdapter();
    return probe();
  });
  assert.deepEqual(found, { backend: 'webgpu', notes: [], right: true });
});

test("without WebGPU's globals, 'auto' picks wasm and 'webgpu' is unavailable", async () => {
  const [total, found, refusal] = await inChromium(
    async ({ createContext, sum, probe, outcome }) => [
      await sum((await createContext()).tensor([1, 2, 3])).item(),
      await probe({ threads: 1 }),
      await outcome(createContext({ backend: 'webgpu' })),
    ],
    {
      before: () => {
        delete Navigator.prototype.gpu;
        for (const name of Object.getOwnPropertyNames(globalThis)) if (name.startsWith('GPU')) delete globalThis[name];
      },
    },
  );
  assert.equal(total, 6);
  assertStep(found, { backend: 'wasm' }, /no navigator\.gpu/);
  assert.match(refusal, /^unavailable: .*no navigator\.gpu/);
});

test('a browser that does not know the newest limits gets a device', async () => {
  const found = await inChromium(({ disguiseAdapter, probe, wrap }) => {
    disguiseAdapter();
    for (const name of Object.keys(GPUSupportedLimits.prototype)) {
      if (/In(Vertex|Fragment)Stage$/.test(name)) delete GPUSupportedLimits.prototype[name];
    }
    wrap(GPUAdapter.prototype, 'requestDevice', async function (request, descriptor) {
      const unknown = Object.keys(descriptor.requiredLimits).find((name) => !(name in this.limits));
      if (unknown) throw new DOMException(`${unknown} is no limit`, 'OperationError');
      return request(descriptor);
    });
    return probe();
  });
  assert.deepEqual(found, { backend: 'webgpu', notes: [], right: true });
});

test('an adapter without subgroups works', async () => {
  const found = await inChromium(({ disguiseAdapter, probe }) => {
    disguiseAdapter();
    Object.defineProperty(GPUAdapter.prototype, 'features', { value: new Set() });
    return probe({ backend: 'webgpu' });
  });
  assertStep(found, { backend: 'webgpu' }, /no subgroups/);
});

test('without relaxed SIMD, SIMD128 runs', async () => {
  const found = await inChromium(({ wrap, probe }) => {
    const isRelaxed = (bytes) =>
      bytes.some((byte, at) => byte === 0xfd && bytes[at + 1] >= 0x80 && bytes[at + 2] === 2);
    wrap(WebAssembly, 'validate', (validate, bytes) => !isRelaxed(bytes) && validate(bytes));
    return probe({ backend: 'wasm', threads: 2 });
  });
  assertStep(found, { simd: 'simd128', threads: 2 }, /no relaxed SIMD/);
});

test('without SIMD, the scalar module runs', async () => {
  const found = await inChromium(({ wrap, probe }) => {
    wrap(WebAssembly, 'validate', () => false);
    return probe({ backend: 'wasm', threads: 1 });
  });
  assertStep(found, { simd: 'none' }, /no wasm SIMD/);
});

test('without WebAssembly, no back end is available', async () => {
  const refusal = await inChromium(({ createContext, outcome }) => outcome(createContext()), {
    before: () => delete globalThis.WebAssembly,
  });
  assert.match(refusal, /^unavailable: .*WebAssembly/);
});

test('without the isolation headers, one thread runs', async () => {
  const note =
    /Cross-Origin-Opener-Policy: same-origin.*Cross-Origin-Embedder-Policy: require-corp.*Document-Isolation-Policy/;
  assertStep(await inChromium(withThreads, { headers: {} }), { threads: 1 }, note);
});

test('Document-Isolation-Policy alone gives threads', async () => {
  const headers = { 'document-isolation-policy': 'isolate-and-credentialless' };
  const { threads, notes, right } = await inChromium(withThreads, { headers });
  assert.deepEqual([threads, notes, right], [4, [], true]);
});

test('without workers, one thread runs', async () => {
  const found = await inChromium(withThreads, { before: () => delete globalThis.Worker });
  assertStep(found, { threads: 1 }, /workers cannot be started/);
});

test('a limit on shared memory gives a smaller maximum, and a refusal gives one thread', async () => {
  const limitedTo = (argument) =>
    inChromium(
      ({ limitSharedMemory, probe }, mebibytes) => {
        limitSharedMemory(mebibytes);
        return probe({ backend: 'wasm', threads: 4 });
      },
      { argument },
    );
  const [limited, refused] = [await limitedTo(256), await limitedTo(0)];
  assertStep(limited, { threads: 4 }, /256 MiB/);
  assertStep(refused, { threads: 1 }, /refused shared memory/);
});

const script = (source) => (response) => response.writeHead(200, { 'content-type': 'text/javascript' }).end(source);
const withWorker = (answer, times) => ({ intercept: answering('worker.js', answer, times) });
const withPolicy = (policy) => ({ headers: { ...ISOLATION, 'content-security-policy': policy } });

const BROKEN_WORKERS = {
  "the worker's URL gives 404": [/did not load/, withWorker(notFound)],
  'one worker of four does not load': [/did not load/, withWorker(notFound, 1)],
  "the worker's URL never answers": [/no answer/, withWorker(() => {})],
  "the worker's script throws": [/mangled/, withWorker(script('throw new Error("mangled")'))],
  "the worker's script is empty": [/no answer/, withWorker(script(''))],
  "the policy is worker-src 'none'": [
    /worker-src/,
    withPolicy("script-src 'self' 'wasm-unsafe-eval'; worker-src 'none'"),
  ],
  'the policy requires Trusted Types': [/TrustedScriptURL/, withPolicy("require-trusted-types-for 'script'")],
  "the worker's script lacks the isolation headers": [
    /Cross-Origin-Embedder-Policy/,
    {
      intercept(request, response) {
        if (request.url !== '/blank') response.removeHeader('cross-origin-embedder-policy');
        return false;
      },
    },
  ],
};

for (const [fault, [note, settings]] of Object.entries(BROKEN_WORKERS)) {
  test(`one thread runs if ${fault}`, async () => {
    const found = await inChromium(withThreads, settings);
    assertStep(found, { threads: 1 }, note);
    assert.match(found.notes[0], /\/pkg\/worker\.js/);
    assert.equal(/Policy/.test(found.notes[0]), /did not load/.test(found.notes[0]), 'it blames headers without cause');
  });
}

/** Blocks the page for longer than any deadline, as hydration may, just after each request is made. */
async function busyPage({ disguiseAdapter, probe, wrap }, options) {
  disguiseAdapter();
  const block = () => {
    for (const end = performance.now() + 2700; performance.now() < end;);
  };
  for (const [owner, name] of [
    [GPU.prototype, 'requestAdapter'],
    [GPUAdapter.prototype, 'requestDevice'],
    [Worker.prototype, 'postMessage'],
  ]) {
    const undo = wrap(owner, name, (call, ...args) => {
      undo();
      const later = () => new Promise((resolve) => setTimeout(resolve)).then(block);
      // The answer comes in a task after the block, by when a deadline on the clock would have passed.
      return later()
        .then(() => new Promise((resolve) => setTimeout(resolve, 10)))
        .then(() => call(...args));
    });
  }
  return probe(options);
}

test('a hidden page, whose timers are slow, waits no more ticks than it must', async () => {
  const { ticks, backend } = await inChromium(async ({ probe, wrap }) => {
    let count = 0;
    Object.defineProperty(document, 'hidden', { value: true });
    wrap(globalThis, 'setInterval', (start, tick) => start(() => tick(count++), 300));
    wrap(GPU.prototype, 'requestAdapter', () => new Promise(() => {}));
    return { ...(await probe({ threads: 1 })), ticks: count };
  });
  assert.ok(backend === 'wasm' && ticks < 20, `${backend} after ${ticks} ticks`);
});

test('a busy page keeps its GPU', async () => {
  assert.deepEqual(await inChromium(busyPage, { argument: {} }), { backend: 'webgpu', notes: [], right: true });
});

test('a busy page keeps its threads', async () => {
  const { threads, notes, right } = await inChromium(busyPage, { argument: { backend: 'wasm', threads: 4 } });
  assert.deepEqual([threads, notes, right], [4, [], true]);
});
