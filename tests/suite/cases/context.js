// The context is the one that the target asked for, so that no run passes on another back end unnoticed.
import { reference } from '../reference/index.js';
import { vector } from '../reference/plain.js';
import { internals } from '../tester.js';

export default {
  'reports the back end asked for'(t) {
    const { backend, info } = t.ctx;
    t.notes.push(`${backend}, ${t.host.depth} sweeps: ${JSON.stringify(info)}`);
    t.equal(backend, t.host.options.backend, 'backend');
    for (const [key, value] of Object.entries(t.host.info)) t.equal(info[key], value, `info.${key}`);
    t.ok(info.maxTensorBytes >= 2 ** 27, `maxTensorBytes is ${info.maxTensorBytes}`);
    t.ok(
      info.notes.every((note) => typeof note === 'string'),
      'a note is not a string',
    );
    t.equal(t.ctx.gpuDevice !== undefined, backend === 'webgpu', 'has a gpuDevice');
    if (backend === 'webgpu') t.equal(typeof info.adapter, 'string', 'the type of info.adapter');
  },

  'lists kernel variants to force'(t) {
    const families = internals(t.ctx).variants();
    t.ok(families.product?.length > 0, 'no product variants');
    const swept = ['product', 'integer', 'quantized', 'reduce', 'splits', 'attention', 'device'];
    const unswept = Object.keys(families).filter((family) => !swept.includes(family));
    t.equal(unswept, [], 'families that no case sweeps');
  },

  'exports the operations that the reference has, and no others'(t) {
    const operations = Object.keys(t.g).filter((name) => !['createContext', 'WebGemmError'].includes(name));
    t.equal(operations.toSorted(), Object.keys(reference).toSorted(), 'operations');
  },

  'takes undefined for an absent option'(t) {
    const x = vector([1, 2, 3]);
    t.agree('sum', x, undefined);
    t.agree('sum', x, { axis: undefined, keepDims: undefined });
    t.agree('matmul', x, x, { alpha: undefined, bias: undefined, activation: undefined, compute: undefined });
    t.agree('slice', x, { axis: undefined, start: undefined, end: undefined });
  },
};
