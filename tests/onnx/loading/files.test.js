// What a sound file may hold, and the error that each kind of bad one gets.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertRefused, floats, numbersOf, open, runOnce } from '../host.js';
import { PAIR } from '../session/models.js';
import { float, graph, message, model, node, rawOf, reference, tensor } from '../writer.js';

const text = (string) => new TextEncoder().encode(string);
const unary = (parts) => ({ inputs: { x: 'float32' }, outputs: { y: 'float32' }, ...parts });
const yOf = async (parts, x) => numbersOf((await runOnce(unary(parts), { x: floats(x) })).y);
/** A tensor whose elements are in the given fields. */
const listed = (type, dims, ...fields) => ({ tensor: { type, dims, fields } });

test('constants may be lists of numbers, packed or not', async () => {
  const initializers = {
    packed: listed('float32', [3], [4, [rawOf('float32', [1, 2]), rawOf('float32', [3])]]),
    single: listed('float32', [2], [4, float([4, 5])]),
    longs: listed('int64', [2], [7, [-1, 2 ** 20]]),
    bytes: listed('int8', [2], [5, [-128, 127]]),
    flags: listed('bool', [2], [5, Uint8Array.of(1, 0)]),
    halves: listed('float16', [1], [5, 0x3e00]),
    empty: listed('float32', [0, 2]),
  };
  const { halves, ...others } = await runOnce({ initializers, outputs: Object.keys(initializers).join(' ') }, {});
  assert.deepEqual(Object.values(others).map(numbersOf), [[1, 2, 3], [4, 5], [-1, 2 ** 20], [-128, 127], [1, 0], []]);
  assert.equal(new Uint16Array(halves.data.buffer)[0], 0x3e00);
});

test('nodes may come in any order, even in a chain that is deeper than the stack', async () => {
  const name = (i) => (i === 0 ? 'x' : `v${i}`);
  const chain = Array.from({ length: 15_000 }, (_, i) => node('Identity', name(i), name(i + 1)));
  assert.deepEqual(await yOf({ nodes: [...chain, node('Neg', name(chain.length), 'y')].toReversed() }, [1]), [-1]);
});

test("functions have their own names, and take their callers' attributes or their defaults", async () => {
  const inBranch = graph({ nodes: [node('LeakyRelu', 'x', 't', { alpha: reference('slope') })], outputs: 't' });
  const functions = {
    'local.Leaky': {
      inputs: 'x',
      outputs: 'y spare',
      defaults: { slope: 0.5 },
      nodes: [
        node('Constant', '', 'always', { value: tensor('bool', [], [1]) }),
        node('If', 'always', 'y', { then_branch: inBranch, else_branch: inBranch }),
        node('Neg', 'x', 'spare'),
      ],
    },
    'local.Twice': {
      inputs: 'y',
      outputs: 'x',
      nodes: [node('local.Leaky', 'y', 't', { slope: reference('first') }), node('local.Leaky', 't', 'x')],
    },
  };
  const nodes = [node('local.Twice', 'x', 't', { first: 0.25 }), node('local.Twice', 't', 'y')];
  assert.deepEqual(await yOf({ functions, nodes }, [-32, 3]), [-1, 3]);
});

test('what is not a model is named for what it is', async () => {
  const cases = [
    [text('<!DOCTYPE html><title>Not found</title>'), /^the model is an HTML page, not an ONNX model/],
    [text('version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n'), /is a Git LFS pointer/],
    [text('{"error": "Invalid credentials"}'), /is JSON.*Invalid credentials/],
    [text('\x14\0\0\0ORTM\0\0'), /ONNX Runtime's own format/],
    [text('GGUF\x03\0\0\0'), /not an ONNX model/],
    [new Uint8Array(), /its 0 bytes hold no graph/],
    [new Uint8Array(1000), /not an ONNX model/],
    [new File([text('Entry not found')], 'bert.onnx'), /^bert\.onnx is .*not an ONNX model/],
  ];
  for (const [source, reason] of cases) await assertRefused(() => open(source), 'load-failed', reason);
});

test('a file that is cut anywhere is refused', async () => {
  const bytes = model(PAIR);
  for (let length = 0; length < bytes.length; length++) {
    await assertRefused(() => open(bytes.subarray(0, length)), 'load-failed', /^the model is (cut short|damaged)/);
  }
});

const reading = (name) => graph({ nodes: [node('Neg', name, 'inner')], outputs: 'inner' });
const choosing = (body) => ({
  initializers: { flag: tensor('bool', [], [1]) },
  nodes: [node('If', 'flag', 'y', { then_branch: body, else_branch: body })],
});
const adding = (w) => ({ initializers: { w }, nodes: [node('Add', 'x w', 'y')] });

const DAMAGED = {
  'a cycle': [{ nodes: [node('Add', 'x y', 'a'), node('Neg', 'a', 'y')] }, /the Add node that gives 'a' is in a cycle/],
  'a node that reads itself': [{ nodes: [node('Neg', 'y', 'y')] }, /is in a cycle/],
  'a cycle through a branch': [choosing(reading('y')), /the If node that gives 'y' is in a cycle/],
  'a value given twice': [{ nodes: [node('Neg', 'x', 'y'), node('Abs', 'x', 'y')] }, /'y' is given twice/],
  'an input that a node gives': [
    { ...adding(tensor('float32', [], [1])), inputs: { x: 'float32', y: 'float32' } },
    /'y' is given twice/,
  ],
  'a missing value': [
    { nodes: [node('Add', 'x z', 'y')] },
    /the Add node that gives 'y' needs 'z', which nothing gives/,
  ],
  'a missing value in a branch': [choosing(reading('z')), /needs 'z', which nothing gives/],
  'a missing output': [{ nodes: [node('Neg', 'x', 'z')] }, /outputs needs 'y'/],
  'no output': [{ outputs: {} }, /has no output/],
  'a nameless input': [{ inputs: { '': 'float32', y: 'float32' } }, /has no name/],
  'a node with no operator': [{ nodes: [node('', 'x', 'y')] }, /has no operator/],
  'too few inputs': [{ nodes: [node('Add', 'x', 'y')] }, /the Add node that gives 'y' needs 2 inputs/],
  'a missing attribute': [{ nodes: [node('Cast', 'x', 'y')] }, /lacks the attribute to/],
  'short data': [adding(tensor('float32', [3], [1, 2])), /'w' is float32 of shape \[3\], in 8 bytes/],
  'negative extents': [adding(tensor('float32', [-1, -1], [1])), /'w' is float32 of shape \[-1, -1\]/],
  'huge extents': [adding(tensor('float32', [2 ** 40, 2 ** 40], [1])), /'w' is float32 of shape .* in 4 bytes/],
  'a list that ends in a number': [
    adding(listed('int32', [1], [5, Uint8Array.of(128)], [2, 6])),
    /ends within a number/,
  ],
  'a field of the wrong kind': [{ fields: [[1, 5]] }, /the field nodes has the wire type 0/],
  'a length beyond its message': [{ fields: [[1, Uint8Array.of(10, 255, 255, 255, 255, 15)]] }, /would end at byte/],
};

for (const [name, [parts, reason]] of Object.entries(DAMAGED)) {
  test(`damage is named: ${name}`, () => assertRefused(() => open(unary(parts)), 'load-failed', reason));
}

const times = (length, make) => Array.from({ length }, (_, i) => make(i));
const repeated = (bytes, count) => Buffer.alloc(bytes.length * count, bytes);
const withGraph = (bytes) => message([7, bytes], [8, message([2, 17])]);
const nested = (depth) =>
  depth === 0 ? reading('x') : graph({ nodes: [node('If', 'x', 'y', { then_branch: nested(depth - 1) })] });

/** Each function calls the one before it twice, so the last stands for 2^30 of `body`. */
function bomb(body) {
  const twice = (op) => [node(op, 'a', 't'), node(op, 't', 'b')];
  const levels = times(31, (i) => [
    `local.F${i}`,
    { inputs: 'a', outputs: 'b', nodes: i ? twice(`local.F${i - 1}`) : body },
  ]);
  return unary({ functions: Object.fromEntries(levels), nodes: [node('local.F30', 'x', 'y')] });
}

/** Each function hands on a graph that holds the one it was given twice. */
function graphBomb() {
  const both = { then_branch: reference('body'), else_branch: reference('body') };
  const body = graph({ nodes: [node('If', 'a', 'c', both)], outputs: 'c' });
  const levels = times(20, (i) => [
    `local.F${i}`,
    { inputs: 'a', outputs: 'b', nodes: [node(`local.F${i + 1}`, 'a', 'b', { body })] },
  ]);
  return unary({ functions: Object.fromEntries(levels), nodes: [node('local.F0', 'x', 'y', { body: reading('x') })] });
}

const RECURSIVE = { 'local.F': { inputs: 'a', outputs: 'b', nodes: [node('local.F', 'a', 'b')] } };
const valuesUpTo = (count) => times(count, (i) => `v${i}`);

const TOO_LARGE = {
  '200,000 nodes': [() => withGraph(repeated(message([1, message([4, 'Neg'])]), 200_000)), /number of nodes as 100001/],
  'millions of initializers': [() => withGraph(repeated(message([5, message()]), 3e6)), /number of initializers/],
  'millions of names': [
    () => withGraph(repeated(message([1, repeated(message([1, '']), 4000)]), 500)),
    /number of its fields/,
  ],
  'many attributes': [
    () => unary({ nodes: [node('Neg', 'x', 'y', Object.fromEntries(times(257, (i) => [i, i])))] }),
    /attributes of a node as 257/,
  ],
  'many inputs of a node': [() => unary({ nodes: [node('Sum', valuesUpTo(4097), 'y')] }), /of a node as 4097/],
  'many outputs of a graph': [() => unary({ outputs: valuesUpTo(4097).join(' ') }), /of a graph as 4097/],
  'a constant of high rank': [() => unary(adding(tensor('float32', Array(9).fill(1), [1]))), /rank of 'w' as 9/],
  'an input of high rank': [() => unary({ inputs: { y: `float32[${Array(9).fill(1)}]` } }), /rank of 'y' as 9/],
  'deep branches': [() => unary({ nodes: nested(33).graph.nodes }), /nesting of functions and subgraphs as 33/],
  'deeper branches': [() => unary({ nodes: nested(100).graph.nodes }), /depth of its messages/],
  'a function that calls itself': [
    () => unary({ functions: RECURSIVE, nodes: [node('local.F', 'x', 'y')] }),
    /nesting/,
  ],
  'functions that double': [() => bomb([node('Neg', 'a', 'b')]), /number of nodes/],
  'functions that double a long name': [() => bomb([node('Neg', 'a', 'b'.repeat(1e5))]), /size of its names/],
  'functions that double a long list': [() => bomb([node('Neg', 'a', 'b', { list: Array(1e4).fill(1) })]), /size of/],
  'functions that double a graph': [graphBomb, /number of nodes/],
  'a download of over 2 GiB': [() => new Response('\b', { headers: { 'content-length': 2 ** 31 } }), /size in bytes/],
};

for (const [name, [make, reason]] of Object.entries(TOO_LARGE)) {
  test(`over a limit: ${name}`, () => assertRefused(() => open(make()), 'too-large', reason));
}

test('a small model that asks for a huge tensor fails without allocating it', async () => {
  const initializers = { shape: tensor('int64', [2], [2 ** 20, 2 ** 20]) };
  const nodes = [node('ConstantOfShape', 'shape', 'huge'), node('Add', 'x huge', 'y')];
  await assertRefused(() => yOf({ initializers, nodes }, [1]), 'too-large', /ConstantOfShape/);
});

test('the context is still usable', async () => {
  assert.deepEqual(await yOf({ nodes: [node('Neg', 'x', 'y')] }, [1]), [-1]);
});
