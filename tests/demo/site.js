// Starts the demo as `npm run demo` does, and Chromium, with helpers that use a page as a visitor would.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { launchChromium } from '../../scripts/browsers.ts';
import { serve } from '../../scripts/serve.ts';

async function startDemo() {
  const args = ['--import', 'tsx', 'scripts/demo.ts', '--port', '0'];
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  for await (const line of createInterface({ input: child.stdout })) {
    const origin = line.match(/http:\/\/[\d.:]+/)?.[0];
    if (origin) return { origin, close: () => child.kill() };
  }
  throw new Error('The demo did not start.');
}

export async function startSite() {
  const demo = await startDemo();
  // No name resolves, so the pages reach only the servers of these tests.
  const flags = ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  const browser = await launchChromium({ softwareGpu: true, flags }).catch((error) => {
    demo.close();
    throw error;
  });
  const plainHost = { requests: [], missing: undefined };
  const plain = await serve({
    folders: { '/folder': 'www/dist' },
    intercept({ url }, response) {
      plainHost.requests.push(url);
      return plainHost.missing?.test(url) && Boolean(response.writeHead(404).end());
    },
  });
  return {
    browser,
    isolated: demo.origin,
    /** The same files in a folder of a host that sets no headers. URLs that match `missing` give 404. */
    plainHost: Object.assign(plainHost, { base: `${plain.origin}/folder` }),
    async close() {
      await browser.close();
      plain.close();
      demo.close();
    },
  };
}

/** A tab at a phone's width. Closing it fails if the page threw, or grew wider than the screen. */
export async function openTab(browser, url, prepare) {
  const page = await browser.newPage();
  const errors = [];
  page.on('pageerror', (error) => errors.push(error));
  page.setDefaultTimeout(90_000);
  await page.setViewport({ width: 360, height: 740 });
  await prepare?.(page);
  await page.goto(url);

  const texts = (selector) => page.$$eval(selector, (all) => all.map((each) => each.textContent));
  return {
    page,
    texts,
    text: async (selector) => (await texts(selector)).join('\n'),
    cells: (rows) => page.$$eval(rows, (all) => all.map((row) => [...row.cells].map((cell) => cell.textContent))),
    /** Unlike a click, this cannot miss a control that a running job moves about. */
    async pressEnterOn(selector) {
      await page.focus(selector);
      await page.keyboard.press('Enter');
    },
    /** Waits until the text of `selector` matches. */
    async shows(selector, pattern) {
      const matches = (where, source) => new RegExp(source).test(document.querySelector(where)?.textContent);
      await page.waitForFunction(matches, { timeout: 15_000 }, selector, pattern.source).catch(async () => {
        assert.fail(`${selector} never matched ${pattern}: ${(await texts(selector)).join(' | ')}`);
      });
    },
    /** Waits for the page's job to end in the state `expected`, and gives what the page then says. */
    async settles(expected = 'done') {
      const activity = await page.waitForSelector('#activity[data-state]:not([data-state=busy])');
      const [state, message] = await activity.evaluate((shown) => [shown.dataset.state, shown.innerText]);
      assert.equal(state, expected, message);
      return message;
    },
    async close() {
      const overflow = await page.$eval('html', (root) => root.scrollWidth - root.clientWidth);
      await page.close();
      assert.deepEqual(errors, []);
      assert.ok(overflow <= 0, `The page is ${overflow} pixels wider than the screen.`);
    },
  };
}

export const hideWebGpu = (page) => page.evaluateOnNewDocument(() => delete Navigator.prototype.gpu);
