// The hosts and back ends that the suite runs on, and how to start each.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { runInNewContext } from 'node:vm';
import { CONFORMANCE, LEFT_OUT } from './conformance.js';
import { installDawn } from './dawn.js';
import { runSuite } from './suite/run.js';

const fromRoot = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const DATA = {
  conformance: CONFORMANCE,
  fixtures: fromRoot('tests/fixtures'),
};

async function inNode(settings, report) {
  const load = (path) => {
    const [folder, file] = path.split('/');
    return readFile(join(DATA[folder], file), 'utf8');
  };
  await runSuite({
    ...settings,
    webgemm: await import('../pkg/index.js'),
    load,
    report,
    evaluateElsewhere: runInNewContext,
  });
}

/** Node with Chrome's WebGPU. A real GPU gets the thorough sweeps. */
async function inDawn(settings, report) {
  await installDawn();
  const adapter = await navigator.gpu.requestAdapter();
  if (!adapter) throw new Error('Dawn found no adapter. Set VK_DRIVER_FILES to a Vulkan driver.');
  const { isFallbackAdapter, device, description } = adapter.info;
  const software = isFallbackAdapter || /swiftshader|llvmpipe/i.test(`${device} ${description}`);
  await inNode(software ? settings : { ...settings, depth: 'thorough' }, report);
}

/** Runs in the page. */
async function pageMain(settings) {
  const [webgemm, suite] = await Promise.all([import('/pkg/index.js'), import('/suite/run.js')]);
  const frame = document.body.appendChild(document.createElement('iframe'));
  await suite.runSuite({
    ...settings,
    webgemm,
    report: globalThis.report,
    evaluateElsewhere: (source) => frame.contentWindow.eval(source),
    async load(path) {
      const response = await fetch(`/${path}`);
      if (!response.ok) throw new Error(`${path} gave ${response.status}`);
      return response.text();
    },
  });
}

// The scripts are imported late because they are TypeScript, and the Node targets must run without tsx.
async function serveSuite() {
  const { serve, ISOLATION } = await import('../scripts/serve.ts');
  const folders = {
    '/pkg': fromRoot('pkg'),
    '/suite': fromRoot('tests/suite'),
    ...(!LEFT_OUT && { '/conformance': DATA.conformance }),
    '/fixtures': DATA.fixtures,
  };
  return serve({ folders, headers: ISOLATION });
}

const inBrowser = (launcher) => async (settings, report) => {
  const browsers = await import('../scripts/browsers.ts');
  const browser = await browsers[launcher]({ softwareGpu: settings.options.backend === 'webgpu' });
  const server = await serveSuite();
  try {
    const page = await browser.newPage();
    page.on(
      'console',
      (message) =>
        message.location().url?.endsWith('favicon.ico') || console.log(`page: ${message.text().slice(0, 1000)}`),
    );
    page.on('pageerror', (error) =>
      report({ group: 'page', name: 'page/uncaught error', ms: 0, checks: 1, notes: [], failures: [String(error)] }),
    );
    await page.goto(`${server.origin}/blank`);
    await page.exposeFunction('report', report);
    const crash = new Promise((_, reject) => page.on('error', reject));
    await Promise.race([page.evaluate(`(${pageMain})(${JSON.stringify(settings)})`), crash]);
  } finally {
    server.close();
    await browser.close();
  }
};
const inChromium = inBrowser('launchChromium');
const inFirefox = inBrowser('launchFirefox');

async function inWebKit(settings, report) {
  const { evaluateInWebKit } = await import('./webkit.js');
  const server = await serveSuite();
  const source = `(${pageMain})(${JSON.stringify(settings)})`;
  await evaluateInWebKit(`${server.origin}/blank`, source, report).finally(server.close);
}

const wasm = (start, depth, info) => ({ start, options: { backend: 'wasm', ...info }, info, depth });
const webgpu = (start, depth, gpu) => ({ start, options: { backend: 'webgpu', gpu }, info: {}, depth });

// A software GPU takes up to a few seconds to compile each pipeline. Unless a filter is given, its targets run these.
const DECODING = 'attention/(tokens and keys|windows)|compiled-caches/one recording|decoding/.*each GGUF type';
const FIELD = `^(context/|field/|${DECODING})[^[]*$`;
const LEFT_TO_FIELD_AND_BY_HAND = 'field|compiled-caches|decoding|filters|joined';
const EDGES = '^(products|integer|reductions|rows)/(sizes|.*lengths).*edge|^integer.*\\[rounded';
const WITH_VARIANTS_AT_EDGES = `^(?!(${LEFT_TO_FIELD_AND_BY_HAND})/)[^[]*$|${EDGES}`;
const STANDARDS = '^(context|conformance|field|accuracy)/[^[]*$';

export const TARGETS = {
  node: wasm(inNode, 'medium', { threads: 2 }),
  'chromium-relaxed-1': wasm(inChromium, 'medium', { simd: 'relaxed', threads: 1 }),
  'chromium-relaxed-2': wasm(inChromium, 'full', { simd: 'relaxed', threads: 2 }),
  'chromium-simd128-1': wasm(inChromium, 'full', { simd: 'simd128', threads: 1 }),
  'chromium-simd128-2': wasm(inChromium, 'light', { simd: 'simd128', threads: 2 }),
  'chromium-scalar': wasm(inChromium, 'medium', { simd: 'none', threads: 1 }),
  'chromium-gpu': { ...webgpu(inChromium, 'light'), cases: WITH_VARIANTS_AT_EDGES },
  'chromium-gpu-baseline': {
    ...webgpu(inChromium, 'light', { baseline: true }),
    cases: '^(context/|conformance/integer|chains/)',
  },
  'firefox-wasm': wasm(inFirefox, 'medium', { threads: 2 }),
  'firefox-gpu': { ...webgpu(inFirefox, 'light'), cases: STANDARDS },
  dawn: webgpu(inDawn, 'medium'),
  'dawn-baseline': webgpu(inDawn, 'light', { baseline: true }),
  'webkit-1': wasm(inWebKit, 'light', { threads: 1 }),
  'webkit-2': wasm(inWebKit, 'light', { threads: 2 }),
  'chromium-gpu-field': { ...webgpu(inChromium, 'light'), cases: FIELD },
};

/** Runs the cases whose names match `filter` on a target, and calls `report` with each one's result. */
export function runTarget(name, filter, report) {
  const { start, depth, cases, ...target } = TARGETS[name];
  const { WEBGEMM_THOROUGH, WEBGEMM_FUZZ_ROUNDS } = process.env;
  const fuzzRounds = WEBGEMM_FUZZ_ROUNDS ? Number(WEBGEMM_FUZZ_ROUNDS) : undefined;
  const rotation = Object.keys(TARGETS).indexOf(name);
  const settings = {
    ...target,
    filter: filter ?? cases,
    skippedGroups: LEFT_OUT ? ['conformance'] : [],
    rotation,
    fuzzRounds,
  };
  return start({ ...settings, depth: WEBGEMM_THOROUGH === '1' ? 'thorough' : depth }, report);
}

/** A failed case's name, and the first of its failures. */
export function describeFailure({ name, failures, checks }, limit = 8) {
  const lines = [`FAIL ${name}: ${failures.length} of ${checks} checks`, ...failures.slice(0, limit)];
  return lines.join('\n    ');
}
