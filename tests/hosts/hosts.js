// Runs a scenario, `(tools, argument) => JSON`, in a new page or a new Node process, which it may mock as it likes.
// A scenario travels as its source, so it sees nothing of the file that it is written in.
import { execFile } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { findProgram, launchChromium, launchFirefox } from '../../scripts/browsers.ts';
import { ISOLATION, serve } from '../../scripts/serve.ts';

const HANG_MS = 300_000;
const local = (path) => fileURLToPath(new URL(path, import.meta.url));
const FOLDERS = { '/pkg': local('../../pkg'), '/tests/hosts': local('.') };

/** `before` runs ahead of the package's import. */
const program = (toolsUrl, scenario, { before = () => {}, argument }) => `(async () => {
  await (${before})();
  return JSON.stringify(await (${scenario})(await import('${toolsUrl}'), ${JSON.stringify(argument)}));
})()`;

const browsers = new Map();
after(() => Promise.all([...browsers.values()].map(async (browser) => (await browser).close())));

const inBrowser =
  (launch) =>
  async (scenario, { headers = ISOLATION, intercept, ...settings } = {}) => {
    if (!browsers.has(launch)) browsers.set(launch, launch());
    const page = await (await browsers.get(launch)).newPage();
    const server = await serve({ folders: FOLDERS, headers, intercept });
    const failure = new Promise((_, reject) => {
      page.on('pageerror', reject).on('error', reject);
      setTimeout(reject, HANG_MS, new Error('the scenario hangs')).unref();
    });
    try {
      await page.goto(`${server.origin}/blank`);
      await page.exposeFunction('countWorkers', () => page.workers().length);
      return JSON.parse(
        await Promise.race([page.evaluate(program('/tests/hosts/tools.js', scenario, settings)), failure]),
      );
    } finally {
      server.close();
      await page.close();
    }
  };

/** `settings` may also hold the server's `headers` and `intercept`. An uncaught error in the page fails the scenario. */
export const inChromium = inBrowser(() => launchChromium({ softwareGpu: true, flags: ['--js-flags=--expose-gc'] }));
export const inFirefox = inBrowser(launchFirefox);

/** `settings` may also hold the process's `env` and `flags`. It must exit by itself. */
export async function inNode(scenario, { env, flags = [], ...settings } = {}) {
  const source = `console.log(await ${program(new URL('tools.js', import.meta.url), scenario, settings)})`;
  const options = { cwd: local('.'), env: { ...process.env, ...env }, timeout: HANG_MS, killSignal: 'SIGKILL' };
  const args = [...flags, '--expose-gc', '--input-type=module', '--eval', source];
  return JSON.parse((await promisify(execFile)(process.execPath, args, options)).stdout);
}

/** The settings that point Dawn at Chromium's software Vulkan driver. */
export function softwareVulkan() {
  const program = realpathSync(findProgram('chromium'));
  // Debian's program is a script that starts the one in lib/.
  const folder = program === '/usr/bin/chromium' ? '/usr/lib/chromium' : dirname(program);
  const driver = join(folder, 'vk_swiftshader_icd.json');
  // Debian's Chromium has its own Vulkan loader, and installs no other.
  return { VK_DRIVER_FILES: driver, VK_ICD_FILENAMES: driver, LD_LIBRARY_PATH: folder };
}

/** An `intercept` that answers the requests for one of the package's files, at most `times` times. */
export const answering =
  (file, answer, times = Infinity) =>
  (request, response) => {
    const matches = request.url === `/pkg/${file}` && times-- > 0;
    if (matches) answer(response);
    return matches;
  };

export const notFound = (response) => response.writeHead(404).end();

/** The options of each way to compute in a page. */
export const BACKENDS = {
  WebGPU: { backend: 'webgpu' },
  'wasm on one thread': { backend: 'wasm', threads: 1 },
  'wasm on two threads': { backend: 'wasm', threads: 2 },
};
