// `create` names all that it cannot run in one error, and nothing else, so that an app can fall back.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { held, open } from '../host.js';
import { external, graph, message, node, tensor, typeNumber } from '../writer.js';

async function assertMissing(parts, expected) {
  const before = held();
  await assert.rejects(open({ inputs: { x: 'float32' }, outputs: { y: 'float32' }, ...parts }), (error) => {
    assert.deepEqual([error.name, error.code, error.missing], ['WebGemmError', 'unavailable', expected], error);
    assert.equal(error.message, `the model needs what webgemm/onnx cannot run: ${expected.join('; ')}`);
    return true;
  });
  assert.deepEqual(held(), before);
}

const branch = (op) => graph({ nodes: [node(op, 'x', 'result')], outputs: 'result' });

test('operators, attributes and types are all named, each once', async () => {
  const nodes = [
    node('StringNormalizer', 'text', 'a'),
    node('Relu', 'x', 'b', { leak: 0.5 }),
    node('Relu', 'b', 'c', { leak: 0.5 }),
    node('Resize', ['c', '', 'scales'], 'd', { mode: 'lanczos' }),
    node('Cast', 'd', 'e', { to: typeNumber('complex64') }),
    node('ai.onnx.ml.Scaler', 'e', 'f'),
    node('com.example.Relu', 'f', 'g'),
    node('toString', 'g', 'y'),
  ];
  const initializers = { scales: tensor('float32', [1], [2]), half: tensor('bfloat16', [1], [0]) };
  await assertMissing({ inputs: { x: 'float32', text: 'string' }, initializers, nodes }, [
    'the type string',
    'the type bfloat16',
    'the operator StringNormalizer',
    'Relu with the attribute leak',
    "Resize with mode = 'lanczos'",
    'the type complex64',
    'the operator ai.onnx.ml.Scaler',
    'the operator com.example.Relu',
    'the operator toString',
  ]);
});

test('it looks inside branches, functions, and the graphs of operators that it lacks', async () => {
  const nodes = [
    node('If', 'flag', 'a', { then_branch: branch('InBranch'), else_branch: branch('local.Outer') }),
    node('Repeat', 'a', 'y', { body: graph({ inputs: 'item', nodes: [node('InBody', 'item x', 'b')], outputs: 'b' }) }),
  ];
  const functions = {
    'local.Outer': { inputs: 'a', outputs: 'b', nodes: [node('InFunction', 'a', 'b')] },
    'local.Uncalled': { inputs: 'a', outputs: 'b', nodes: [node('Unreached', 'a', 'b')] },
  };
  await assertMissing(
    { inputs: { x: 'float32', flag: 'bool[]' }, functions, nodes },
    ['InFunction', 'InBranch', 'Repeat', 'InBody'].map((name) => `the operator ${name}`),
  );
});

test('nodes that read the result of an unknown operator add only their own needs', async () => {
  const nodes = [
    node('Unknown', 'x', 'codes zero shape flag'),
    node('Identity', 'codes', 'same'),
    node('MatMulInteger', 'same codes', 'product'),
    node('DequantizeLinear', 'codes x zero', 'real'),
    node('Cast', 'same', 'whole', { to: typeNumber('int32') }),
    node('And', 'flag flag', 'both'),
    node('Gather', 'real shape', 'picked'),
    node('Reshape', 'picked shape', 'y', { eagerly: 1 }),
  ];
  await assertMissing({ nodes }, ['the operator Unknown', 'Reshape with the attribute eagerly']);
});

test('opsets are named, but not those of domains that no node uses', async () => {
  const nodes = [node('Relu', 'x', 'a'), node('com.microsoft.Gelu', 'a', 'y')];
  await assertMissing({ nodes, opset: 1000 }, ['opset 1000']);
  await assertMissing({ nodes: [node('Concat', 'x x', 'y')], opset: 3 }, ['opset 3']);
  const opsets = { 'ai.onnx': 17, 'com.microsoft': 2, 'com.example': 9 };
  await assertMissing({ nodes, opsets }, ['opset 2 of com.microsoft']);
});

test('so are inputs and outputs that a Tensor cannot carry, float64 and sparse initializers', async () => {
  const passing = (type) => ({ inputs: { x: type }, outputs: { x: type } });
  await assertMissing(passing('sequence<float32>'), ['an input or output that is not a tensor']);
  await assertMissing(passing('uint64'), ['the type uint64']);
  await assertMissing(passing('int4'), ['the type int4 for an input or output']);
  await assertMissing(passing('float64'), ['the type float64 for an input or output']);

  const cast = (from, to, type) => node('Cast', from, to, { to: typeNumber(type) });
  const throughDoubles = [cast('x', 'wide', 'float64'), cast('wide', 'y', 'float32')];
  await assertMissing({ nodes: throughDoubles }, ['float64 outside the arithmetic of shapes']);
  const fields = [[15, message([1, message([8, 'few'])])]];
  await assertMissing({ fields, nodes: [node('Add', 'x few', 'y')] }, ['sparse initializers']);
});

test('a model is refused before its external data is looked for', async () => {
  const initializers = { w: external('float32', [1000, 1000], { location: 'absent.bin' }) };
  await assertMissing({ initializers, nodes: [node('Unknown', 'x w', 'y')] }, ['the operator Unknown']);
});

test('quantized weights that come of an input are named, in a branch too', async () => {
  const product = node('com.microsoft.MatMulNBits', 'x codes scales', 'result', { K: 16, N: 1, block_size: 16 });
  const inBranch = graph({ nodes: [product], outputs: 'result' });
  const parts = {
    inputs: { x: 'float32', factor: 'float32', flag: 'bool' },
    initializers: { codes: tensor('uint8', [1, 1, 8], Array(8).fill(0)), one: tensor('float32', [1], [1]) },
  };
  const choose = node('If', 'flag', 'y', { then_branch: inBranch, else_branch: branch('Neg') });
  await assertMissing({ ...parts, nodes: [node('Mul', 'one factor', 'scales'), choose] }, [
    'com.microsoft.MatMulNBits with weights that are not constants',
  ]);
  const folded = await open({ ...parts, nodes: [node('Mul', 'one one', 'scales'), choose], outputs: { y: 'float32' } });
  await folded.release();
});
