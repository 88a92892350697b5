// Drives WebKitGTK, which Puppeteer cannot, through its WebDriver. Debian: webkit2gtk-driver, xvfb and xauth.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 200;

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Opens `url`, evaluates `source` to its end there, and passes on the page's calls of `report`. */
export async function evaluateInWebKit(url, source, report) {
  const port = await freePort();
  const driver = spawn('xvfb-run', ['--auto-servernum', 'WebKitWebDriver', `--port=${port}`], {
    // Without this, WebKitGTK cannot pass shared memory to a worker, even on an isolated page.
    env: { ...process.env, JSC_useSharedArrayBuffer: '1' },
    stdio: 'ignore',
    detached: true,
  });
  await once(driver, 'spawn');
  const post = async (path, body) => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, { method: 'POST', body: JSON.stringify(body) });
    const { value } = await response.json();
    if (!response.ok) throw new Error(`WebKitWebDriver: ${value.error}: ${value.message}`);
    return value;
  };
  try {
    while (!(await fetch(`http://127.0.0.1:${port}/status`).catch(() => false))) {
      if (driver.exitCode !== null) throw new Error('WebKitWebDriver did not start. Install webkit2gtk-driver.');
      await sleep(POLL_MS);
    }
    const { sessionId } = await post('/session', { capabilities: { alwaysMatch: { timeouts: { script: 600_000 } } } });
    const execute = (script) => post(`/session/${sessionId}/execute/sync`, { script, args: [] });
    await post(`/session/${sessionId}/url`, { url });
    await execute(`
      const run = (window.run = { results: [] });
      window.report = (result) => void run.results.push(result);
      (${source}).catch((error) => (run.failure = String(error))).then(() => (run.ended = true));`);
    for (let run = {}; !run.ended; await sleep(POLL_MS)) {
      run = await execute('return { ...run, results: run.results.splice(0) }');
      for (const result of run.results) report(result);
      if (run.failure) throw new Error(run.failure);
    }
  } finally {
    // The group holds the display, the driver and the browser.
    if (driver.exitCode === null) process.kill(-driver.pid);
  }
}
