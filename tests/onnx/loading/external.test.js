// Models on a disk and on a server, and their external data, which is never read from outside their folder.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { assertRefused, floats, numbersOf, open, runOnce } from '../host.js';
import { PAIR } from '../session/models.js';
import { external, graph, model, node, rawOf, tensor } from '../writer.js';

const WEIGHTS = rawOf('float32', [1, 2, 3]);
const root = mkdtempSync(join(tmpdir(), 'webgemm-onnx-'));
const requests = [];
const server = createServer(({ url }, response) => {
  requests.push(url);
  try {
    response.end(readFileSync(join(root, decodeURIComponent(url.split('?')[0]))));
  } catch {
    response.writeHead(404).end();
  }
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const origin = `http://127.0.0.1:${server.address().port}`;
after(() => {
  server.close().closeAllConnections();
  rmSync(root, { recursive: true });
});

function put(path, contents) {
  const file = join(root, path);
  mkdirSync(dirname(file), { recursive: true });
  if (contents.to) symlinkSync(join(root, contents.to), file);
  else writeFileSync(file, contents);
  return file;
}

const keeping = (location, place) =>
  model({ ...PAIR, initializers: { w: external('float32', [3], { location, ...place }) } });

async function assertRuns(source, options) {
  assert.deepEqual(numbersOf((await runOnce(source, { x: floats([0, 0, 0], [1, 3]) }, options)).sum), [1, 2, 3]);
}

const secret = put('secret.bin', WEIGHTS);
put('m/w.bin', WEIGHTS);

test('data is found beside a path or a URL, and in folders below', async () => {
  put('m/sub folder/w #1?%.bin', WEIGHTS);
  for (const location of ['w.bin', './w.bin', 'sub folder/w #1?%.bin', 'sub folder\\w #1?%.bin']) {
    const path = put('m/model.onnx', keeping(location));
    const sources = [path, relative('.', path), pathToFileURL(path), `${origin}/m/model.onnx?download=true`];
    for (const source of sources) await assertRuns(source);
  }
});

test("externalData takes each of onnxruntime-web's forms, and may lead anywhere", async () => {
  const forms = [WEIGHTS, WEIGHTS.buffer, new Blob([WEIGHTS]), secret, `${origin}/secret.bin`, new Response(WEIGHTS)];
  for (const data of forms) await assertRuns(keeping('w.bin'), { externalData: [{ path: './w.bin', data }] });
  await assertRuns(keeping(secret), { externalData: ['unused.bin', secret] });
});

test('one file may serve several tensors, in attributes and branches too, and is fetched once', async () => {
  put('m/all.bin', Buffer.concat([Buffer.of(0), rawOf('float32', [1, 0, 0, 0, 2, 0, 0, 0, 3])]));
  const row = (location, i) => external('float32', [3], { location, offset: 1 + 12 * i });
  const inner = graph({ initializers: { own: row('./all.bin', 2) }, outputs: 'own' });
  const initializers = { a: row('all.bin', 0), flag: tensor('bool', [], [1]) };
  const nodes = [
    node('Constant', '', 'b', { value: row('././all.bin', 1) }),
    node('If', 'flag', 'c', { then_branch: inner, else_branch: inner }),
    node('Sum', 'x a b c', 'sum'),
  ];
  put('m/model.onnx', model({ ...PAIR, initializers, nodes, outputs: 'sum' }));
  requests.length = 0;
  await assertRuns(`${origin}/m/model.onnx`);
  assert.deepEqual(requests, ['/m/model.onnx', '/m/all.bin']);
});

test('a location outside the folder is refused, and nothing is fetched for it', async () => {
  const upward = ['../secret.bin', '..\\secret.bin', 'a/../../secret.bin', './../secret.bin', '..'];
  const encoded = ['%2e%2e/secret.bin', '..%2Fsecret.bin', '..%5csecret.bin', 'w.bin\0'];
  const absolute = [secret, '/secret.bin', '//', '', 'C:\\secret.bin', `${origin.slice(5)}/secret.bin`];
  for (const location of [...upward, ...encoded, ...absolute, `${origin}/secret.bin`, pathToFileURL(secret).href]) {
    const path = put('m/model.onnx', keeping(location));
    requests.length = 0;
    for (const source of [path, `${origin}/m/model.onnx`]) {
      await assertRefused(() => open(source), 'load-failed', /model\.onnx keeps data in .* is outside its folder$/s);
    }
    assert.deepEqual(requests, ['/m/model.onnx']);
  }
});

test(
  'a link may not lead out, but a cache may link both files to one folder',
  { skip: process.platform === 'win32' },
  async () => {
    put('m-next/w.bin', WEIGHTS);
    put('m/file', { to: 'secret.bin' });
    put('m/folder', { to: 'm-next' });
    for (const location of ['file', 'folder/w.bin']) {
      await assertRefused(() => open(put('m/model.onnx', keeping(location))), 'load-failed', /is outside its folder/);
    }

    put('cache/blobs/1', keeping('w.bin'));
    put('cache/blobs/2', WEIGHTS);
    put('cache/snapshot/w.bin', { to: 'cache/blobs/2' });
    await assertRuns(put('cache/snapshot/model.onnx', { to: 'cache/blobs/1' }));
  },
);

test('a missing model, and data that is missing, short or something else, are named', async () => {
  put('m/short.bin', WEIGHTS.subarray(0, 11));
  put('m/page.bin', '<!doctype html><title>An app that answers every path</title>');
  put('m/pointer.bin', 'version https://git-lfs.github.com/spec/v1\n');
  put('m/inner/w.bin', WEIGHTS);
  const onDisk =
    (...args) =>
    () =>
      open(put('m/model.onnx', keeping(...args)));
  const cases = [
    [() => open(join(root, 'absent.onnx')), /absent\.onnx could not be read: ENOENT/],
    [() => open(`${origin}/absent.onnx?token=secret`), /absent\.onnx could not be fetched: HTTP 404/],
    [() => open(keeping('w.bin')), /^the model keeps data in 'w\.bin', which externalData does not give/],
    [onDisk('absent.bin'), /keeps data in 'absent\.bin', which is missing/],
    [() => open(`${origin}/m/model.onnx`), /m\/absent\.bin could not be fetched: HTTP 404/],
    [onDisk('inner'), /keeps data in 'inner', which is not a file/],
    [onDisk('short.bin'), /short\.bin is cut short.* has 11 bytes, but 'w' ends at byte 12/],
    [onDisk('w.bin', { offset: 2 ** 60 }), /w\.bin is cut short/],
    [onDisk('w.bin', { offset: -4 }), /'w' has the offset '-4'/],
    [onDisk('w.bin', { length: 'all' }), /'w' has the offset '0' and the length 'all'/],
    [onDisk('w.bin', { length: 8 }), /'w' is float32 of shape \[3\], in 8 bytes/],
    [onDisk('page.bin'), /page\.bin is an HTML page/],
    [onDisk('pointer.bin', { offset: 4096 }), /pointer\.bin is a Git LFS pointer/],
  ];
  for (const [attempt, message] of cases) await assertRefused(attempt, 'load-failed', message);
});
