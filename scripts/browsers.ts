// Finds, installs and starts the browsers that the tests and the benchmark run in.
import { execFileSync } from 'node:child_process';
import puppeteer, { type Browser } from 'puppeteer-core';
import which from 'which';

const PROGRAMS = {
  chromium: { setting: 'CHROMIUM', names: ['chromium', 'chromium-browser', 'google-chrome'], debian: ['chromium'] },
  chromedriver: { setting: 'CHROMEDRIVER', names: ['chromedriver'], debian: ['chromium-driver'] },
  firefox: { setting: 'FIREFOX', names: ['firefox-esr', 'firefox'], debian: ['firefox-esr', 'mesa-vulkan-drivers'] },
};

const isRoot = process.getuid?.() === 0;

/** The path of a program, from its setting or PATH. As root on Debian, a missing one is installed. */
export function findProgram(program: keyof typeof PROGRAMS): string {
  const { setting, names, debian } = PROGRAMS[program];
  const find = () => process.env[setting] ?? names.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (!find() && isRoot && which.sync('apt-get', { nothrow: true })) {
    execFileSync('apt-get', ['update', '-qq'], { stdio: 'inherit' });
    execFileSync('apt-get', ['install', '-y', '-qq', ...debian], { stdio: 'inherit' });
  }
  const path = find();
  if (path) return path;
  throw new Error(`${program} is missing. Install it (Debian: ${debian.join(' ')}), or put its path in ${setting}.`);
}

/** Chromium's flags. Without `softwareGpu`, headless Chromium has no WebGPU adapter. */
export function chromiumFlags(softwareGpu: boolean): string[] {
  return [
    '--disable-quic',
    '--disable-background-networking',
    '--disable-component-update',
    ...(isRoot ? ['--no-sandbox'] : []),
    ...(softwareGpu ? ['--enable-unsafe-webgpu', '--use-webgpu-adapter=swiftshader'] : []),
  ];
}

/** `extension` is the folder of one to install. */
export function launchChromium({ softwareGpu = false, flags = [] as string[], extension = '' } = {}): Promise<Browser> {
  const args = [...chromiumFlags(softwareGpu), ...flags];
  const extras = extension ? { pipe: true, enableExtensions: [extension] } : {};
  return puppeteer.launch({ executablePath: findProgram('chromium'), args, protocolTimeout: 0, ...extras });
}

/** Firefox, with WebGPU on Mesa's software Vulkan driver if there is no GPU. */
export function launchFirefox(): Promise<Browser> {
  return puppeteer.launch({
    browser: 'firefox',
    executablePath: findProgram('firefox'),
    extraPrefsFirefox: { 'dom.webgpu.enabled': true, 'gfx.webgpu.ignore-blocklist': true },
    protocolTimeout: 0,
  });
}
