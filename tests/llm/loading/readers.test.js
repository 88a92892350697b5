// The two readers: every kind of source, both formats' features, and what they make of bad files.
import assert from 'node:assert/strict';
import { File } from 'node:buffer';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import { openGguf, openSafetensors } from 'webgemm/llm';
import { Random } from '../../suite/random.js';
import { writeFolder } from './disk.js';
import { assertFails, host, patched, streamOf, temporaryFolder, until } from './helpers.js';
import { join, typed, u32, u64, utf8, writeGguf, writeSafetensors } from './writers.js';

const random = new Random('readers');
const tensor = (name, type, shape, length) => ({ name, type, shape, data: random.bytes(length) });

const TENSORS = [
  tensor('matrix', 'F32', [3, 5], 60),
  tensor('empty', 'F16', [0, 4], 0),
  tensor('größer', 'BF16', [2, 3, 7], 84),
  tensor('counts', 'I32', [3], 12),
];
const GGUF_TENSORS = [tensor('codes', 'Q4_K', [2, 256], 288), tensor('other', 'IQ2_XXS', [1, 256], 66), ...TENSORS];
const METADATA = {
  name: 'tiny',
  tokens: ['a', '', '\uFEFFb', '語'],
  scores: typed('f32', [0.5, -1]),
  nested: [[1, 2], ['x']],
};

const FORMATS = {
  GGUF: { open: openGguf, tensors: GGUF_TENSORS, write: (tensors) => writeGguf({ metadata: METADATA, tensors }) },
  safetensors: { open: openSafetensors, tensors: TENSORS, write: writeSafetensors },
};

async function readAll(open, source, options, filter) {
  const found = [];
  for await (const { name, type, shape, data } of (await open(source, options)).read(filter)) {
    found.push({ name, type, shape, data });
  }
  return found;
}

for (const [format, { open, tensors, write }] of Object.entries(FORMATS)) {
  const bytes = write(tensors);
  const lastByte = bytes.length - (format === 'GGUF' ? 20 : 0);

  test(`${format} is read from every kind of source`, async (t) => {
    const path = `${await writeFolder(await temporaryFolder(t), { 'a #1%.bin': bytes })}/a #1%.bin`;
    const { origin } = await host(t, { file: bytes });
    const sources = [
      path,
      pathToFileURL(path),
      `${origin}/file`,
      new URL(`${origin}/file?gzip`),
      await fetch(`${origin}/file`),
      new Response(bytes),
      new Blob([bytes]),
      new File([bytes], 'file'),
      bytes.buffer,
      join([[1], bytes]).subarray(1),
      Buffer.from(bytes),
      ...[1, 7, 100].map((length) => streamOf(bytes, length).stream),
    ];
    for (const source of sources) {
      const reports = [];
      assert.deepEqual(await readAll(open, source, { onProgress: (...report) => reports.push(report) }), tensors);
      assert.deepEqual(reports.at(-1), [bytes.length, bytes.length]);
    }
  });

  test(`${format} lists its tensors first, skips those that are not wanted, and is read once`, async () => {
    const file = await open(bytes);
    const listed = file.tensors.map(({ byteOffset, byteLength }) => bytes.slice(byteOffset, byteOffset + byteLength));
    assert.deepEqual(
      listed,
      tensors.map(({ data }) => data),
    );
    file.read();
    assert.throws(() => file.read(), { code: 'invalid-argument', message: /only once/ });
    file.dispose();
    assert.deepEqual(await readAll(open, bytes, {}, ({ name }) => name === 'counts'), tensors.slice(-1));
  });

  test(`${format} stops its source when the loop is left, on dispose, and on abort`, async () => {
    const [left, disposed, stalled] = [streamOf(bytes, 8), streamOf(bytes, 8), streamOf(bytes, 8, lastByte - 8)];
    for await (const { name } of (await open(left.stream)).read()) if (name) break;

    const file = await open(disposed.stream);
    file.dispose();
    await assertFails(file.read()[Symbol.asyncIterator]().next(), 'disposed', /closed/);

    const controller = new AbortController();
    const reading = readAll(open, stalled.stream, { signal: controller.signal });
    await until(() => stalled.sent >= lastByte - 8);
    controller.abort('enough');
    await assert.rejects(reading, (reason) => reason === 'enough');
    assert.deepEqual([left.isCancelled, disposed.isCancelled, stalled.isCancelled], [true, true, true]);
  });

  test(`${format} that is cut anywhere is refused, whether or not its size is known`, async () => {
    for (let length = 0; length < lastByte; length++) {
      const cut = bytes.subarray(0, length);
      await assertFails(open(cut), 'load-failed', /cut short/);
      await assertFails(readAll(open, streamOf(cut, 64).stream), 'load-failed', /cut short/);
    }
  });

  test(`${format} names a page, a missing file and a broken connection`, async (t) => {
    const { origin } = await host(t, { page: utf8('\n<!DOCTYPE html><title>Sign in</title>'), file: bytes });
    await assertFails(open(`${origin}/page`), 'load-failed', /\/page is an HTML page/);
    await assertFails(open(`${origin}/none?key=secret`), 'load-failed', /\/none could not be fetched: HTTP 404$/);
    await assertFails(readAll(open, `${origin}/file?drop`), 'load-failed', /\/file could not be read/);
    await assertFails(open(`${await temporaryFolder(t)}/none`), 'load-failed', /none could not be read: ENOENT/);
    await assertFails(open(await temporaryFolder(t)), 'load-failed', /it is a folder/);
  });

  test(`${format} names what came in its place, however it is cut into chunks`, async () => {
    for (const [text, message] of [
      [`${'\n'.repeat(100)}<!DOCTYPE html>`, /is an HTML page/],
      ['\uFEFF<html lang="en">', /is an HTML page/],
      ['{"error":"Entry not found"}', /is JSON, not a.*Entry not found/],
      ['version https://git-lfs.github.com/spec/v1', /is a Git LFS pointer/],
    ]) {
      for (const length of [3, 1000])
        await assertFails(open(streamOf(utf8(text), length).stream), 'load-failed', message);
    }
  });

  test(`${format} keeps a URL's password out of its error`, async (t) => {
    const { origin } = await host(t, { file: bytes });
    const error = await open(`${origin.replace('//', '//ada:hunter@2@')}/file`).catch((reason) => reason);
    assert.ok(error.message.startsWith(`${origin}/file has a user or a password`), error.message);
    assert.doesNotMatch(inspect(error), /hunter/);
  });

  test(`${format} refuses bad arguments`, async () => {
    const used = new Response(bytes);
    await used.arrayBuffer();
    await assertFails(open(7), 'invalid-argument', /^source is 7/);
    await assertFails(open(used), 'invalid-argument', /nothing else has read/);
    await assertFails(
      open(new Blob(['GGUF']).stream().pipeThrough(new TextDecoderStream())),
      'invalid-argument',
      /chunk/,
    );
    await assertFails(open(bytes, { signal: {} }), 'invalid-argument', /^signal/);
    await assertFails(open(bytes, { progress: 1 }), 'invalid-argument', /unknown key 'progress'/);
  });

  test(`${format} allocates little for a tensor of gigabytes that never comes`, async () => {
    const claim = { ...tensor('huge', 'F32', [2 ** 15, 30_000], 100), offsets: [0, 2 ** 17 * 30_000] };
    const before = process.memoryUsage().arrayBuffers;
    let peak = 0;
    const onProgress = () => (peak = Math.max(peak, process.memoryUsage().arrayBuffers - before));
    const reading = readAll(open, streamOf(write([claim]), 16).stream, { onProgress });
    await assertFails(reading, 'load-failed', /cut short.*tensor 'huge'/);
    assert.ok(peak < 2 ** 24, `${peak} bytes`);
  });

  test(`${format} gives a tensor whole that is too large to be taken at its word`, async () => {
    const data = new Uint8Array(Uint32Array.from({ length: 5e6 }, (_, i) => i).buffer);
    const [found] = await readAll(open, write([{ name: 'large', type: 'F32', shape: [5e6], data }]));
    assert.equal(Buffer.compare(found.data, data), 0);
  });

  test(`${format} that is damaged at random is read, or refused with a typed error`, async () => {
    const fuzz = new Random(`fuzz ${format}`);
    const extremes = [0, 1, 9, 255, 2 ** 16, 2 ** 31, 2 ** 32 - 1];
    const words = ['-1', '1e99', '4000000000', 'null', '[]', '{}', '"F32"', '0.5', '"__proto__"'];
    const damages = [
      (file, at) => patched(file, at, fuzz.bytes(1)),
      (file, at) => patched(file, at, u32(fuzz.pick(extremes))),
      (file, at) => patched(file, at, u64(BigInt(fuzz.pick(extremes)) << 32n)),
      (file, at) => patched(file, at, utf8(String(fuzz.int(0, 9)))),
      (file, at) => patched(file, at, utf8(fuzz.pick(words))),
      (file, at) => join([file.subarray(0, at), file.subarray(at + fuzz.int(1, 9))]),
      (file, at) => join([file.subarray(0, at), fuzz.bytes(fuzz.int(1, 9)), file.subarray(at)]),
    ];
    const headerBytes = (await open(bytes)).tensors[0].byteOffset;
    const outcomes = new Set();
    for (let round = 0; round < Number(process.env.WEBGEMM_FUZZ_ROUNDS ?? 3000); round++) {
      let file = bytes;
      for (let count = fuzz.int(1, 2); count > 0; count--)
        file = fuzz.pick(damages)(file, fuzz.int(0, headerBytes - 1));
      try {
        const opened = await open(fuzz.chance() ? file : streamOf(file, fuzz.int(20, 200)).stream);
        for await (const { data, byteOffset, byteLength } of opened.read()) {
          assert.deepEqual(data, file.slice(byteOffset, byteOffset + byteLength));
        }
        outcomes.add('read');
      } catch (error) {
        assert.equal(error.name, 'WebGemmError', `round ${round}: ${error.stack}`);
        outcomes.add(error.code);
      }
    }
    assert.deepEqual([...outcomes].toSorted(), ['load-failed', 'read', 'too-large']);
  });
}

test("GGUF's metadata has every type, in both versions and at any alignment", async () => {
  const scalars = { u8: 255, i8: -128, u16: 65_535, i16: -2, u32: 2 ** 32 - 1, i32: -3, f32: 0.25, f64: 0.1 };
  const metadata = {
    ...Object.fromEntries(Object.entries(scalars).map(([type, value]) => [type, typed(type, value)])),
    ...METADATA,
    wide: typed('u64', [5n, 2n ** 64n - 1n]),
    signed: typed('i64', -7n),
    flags: [true, false],
    'general.alignment': 256,
  };
  const expected = { ...metadata, ...scalars, scores: [0.5, -1], wide: [5, 2n ** 64n - 1n], signed: -7 };
  for (const version of [2, 3]) {
    const bytes = writeGguf({ metadata, tensors: TENSORS, version });
    assert.deepEqual(Object.fromEntries((await openGguf(bytes)).metadata), expected);
    assert.deepEqual(await readAll(openGguf, bytes), TENSORS);
  }
});

test("a vocabulary's header is read in many turns of the event loop", async () => {
  const tokens = Array.from({ length: 262_144 }, (_, id) => `▁token ${id}`);
  const bytes = writeGguf({ metadata: { tokens }, tensors: [] });
  let turns = 0;
  const timer = setInterval(() => turns++, 0);
  const file = await openGguf(bytes).finally(() => clearInterval(timer));
  assert.deepEqual(file.metadata.get('tokens'), tokens);
  assert.ok(turns > 0);
});

test('each fault of a GGUF file is named', async () => {
  const [first, second] = GGUF_TENSORS;
  const write = (tensors, metadata = {}) => writeGguf({ metadata, tensors });
  // After the 24 bytes of the start and the 9 of this key come its type, the items' type, the count and a length.
  const list = write([], { k: ['abc'] });
  const faults = [
    [utf8('PK\x03\x04 and so on'), 'load-failed', /not a GGUF file: it starts with "PK/],
    [patched(list, 4, u32(1)), 'load-failed', /version 1,/],
    [patched(list, 4, [0, 0, 0, 3]), 'load-failed', /big-endian/],
    [patched(list, 8, u64(3e9)), 'too-large', /count of tensors as 3000000000/],
    [patched(list, 16, u64(2n ** 63n)), 'too-large', /count of metadata keys as 9223372036854775808/],
    [patched(list, 24, u64(4e9)), 'too-large', /length of key 0 as 4000000000/],
    [patched(list, 33, u32(13)), 'load-failed', /'k' the unknown type 13/],
    [patched(list, 41, u64(5e9)), 'too-large', /count of 'k' as 5000000000/],
    [patched(list, 49, u64(6e9)), 'too-large', /length of 'k' as 6000000000/],
    [write([], { k: [[[[[[[[[1]]]]]]]]] }), 'too-large', /nesting of 'k'/],
    [write([first], { 'general.alignment': 24 }), 'load-failed', /alignment as 24/],
    [write([{ ...first, type: 99 }]), 'load-failed', /tensor 'codes' the unknown type 99/],
    [write([{ ...first, shape: [2, 100] }]), 'load-failed', /\[2, 100\].*Q4_K has blocks of 256/],
    [write([{ ...first, shape: [1, 1, 1, 2, 256] }]), 'too-large', /dimensions of tensor 'codes' as 5/],
    [write([{ ...first, shape: [4e9, 256] }]), 'too-large', /bytes of tensor 'codes', of shape \[4000000000, 256\]/],
    [write([first, first]), 'load-failed', /tensor 'codes' twice/],
    [write([first, { ...second, offset: 32 }]), 'load-failed', /tensor 'other' has the offset 32.*at 288/],
    [write([first, { ...second, offset: 2 ** 40 }]), 'load-failed', /tensor 'other' has the offset 1099511627776/],
  ];
  for (const [bytes, code, message] of faults) await assertFails(openGguf(bytes), code, message);
});

test('each fault of a safetensors file is named', async () => {
  const [first, , second] = TENSORS;
  const withHeader = (text) => join([u64(text.length), utf8(text)]);
  const faults = [
    [patched(writeSafetensors([first]), 0, u64(7e9)), 'too-large', /header as 7000000000/],
    [withHeader('{"a":'), 'load-failed', /not valid JSON/],
    [withHeader('[1]'), 'load-failed', /\[1\], not a JSON object/],
    [withHeader('{"a":null}'), 'load-failed', /tensor 'a' by null/],
    [writeSafetensors([first], { count: 1 }), 'load-failed', /__metadata__/],
    [writeSafetensors([{ ...first, type: 'toString' }]), 'load-failed', /unknown type 'toString'/],
    [writeSafetensors([{ ...first, shape: [-3, -5] }]), 'load-failed', /invalid shape \[-3, -5\]/],
    [writeSafetensors([{ ...first, shape: [3e9, 5] }]), 'too-large', /\[3000000000, 5\]/],
    [writeSafetensors([{ ...first, shape: [3, 4] }]), 'load-failed', /offsets \[0, 60\].*48 bytes/],
    [writeSafetensors([first, { ...second, offsets: [50, 134] }]), 'load-failed', /'größer' has the offset 50/],
    [join([writeSafetensors([first]), [0]]), 'load-failed', /goes on after its last tensor/],
  ];
  for (const [bytes, code, message] of faults) await assertFails(readAll(openSafetensors, bytes), code, message);
  assert.deepEqual((await openSafetensors(writeSafetensors([]))).metadata, new Map([['format', 'pt']]));
});
