// What a case is given: the package, a context, seeded data, and checks that collect failures instead of stopping.
import { describe, describeCall, difference } from './compare.js';
import { cycle } from './inputs.js';
import { Random } from './random.js';
import { PlainCache } from './reference/attention.js';
import { reference } from './reference/index.js';
import { ARRAYS, Plain, PlainWeights, range, sizeOf } from './reference/plain.js';

/** How wide the sweeps are. The first two need few pipelines, each of which costs software WebGPU up to seconds. */
export const DEPTHS = ['light', 'medium', 'full', 'thorough'];

export const internals = (ctx) => ctx[Symbol.for('webgemm.internals')];
export const describeError = (error) => `${error?.name} ${error?.code ?? ''}: ${error?.message ?? error}`;

/** Replaces the leaves of an argument list, inside arrays and plain objects. */
export function mapLeaves(value, change) {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, change));
  if (value?.constructor !== Object) return change(value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapLeaves(item, change)]));
}

const mentions = (message, word) =>
  word instanceof RegExp ? word.test(message) : message.replace(/\s/g, '').includes(word);

export class Tester {
  failures = [];
  notes = [];
  checks = 0;
  #queued = [];
  #owned = [];
  #turn;

  /** `turn` differs between the variants of a family, and between targets. */
  constructor(host, ctx, name, turn) {
    this.host = host;
    this.g = host.webgemm;
    this.ctx = ctx;
    this.name = name;
    this.random = new Random(name);
    this.#turn = turn;
  }

  /** One argument for each of `DEPTHS`; the last one given serves the deeper ones too. */
  byDepth(...choices) {
    return choices[Math.min(DEPTHS.indexOf(this.host.depth), choices.length - 1)];
  }

  /** Some of `list`, as many as `counts` gives by depth. Each variant gets others, so that together they cover it. */
  share(list, ...counts) {
    const count = Math.min(this.byDepth(...counts), list.length);
    return range(count).map((index) => cycle(list, this.#turn * count + index));
  }

  /** Disposes of `resource` when the case ends. */
  own(resource) {
    this.#owned.push(resource);
    return resource;
  }

  /** Another context like the shared one. */
  async newContext(options) {
    return this.own(await this.g.createContext({ ...this.host.options, ...options }));
  }

  /** An empty plain cache, with the package's own as its `twin`. */
  newCache(options) {
    return Object.assign(new PlainCache(options), { twin: this.own(this.ctx.kvCache(options)) });
  }

  /** The package's twin of a plain tensor, built through the same views, or of plain weights or a plain cache. */
  upload(x) {
    if (x instanceof PlainCache) return x.twin;
    if (x instanceof PlainWeights) return this.own(this.ctx.weights(x.source));
    if (!(x instanceof Plain)) return x;
    if (x.view) return this.g[x.view.op](this.upload(x.view.base), x.view.argument);
    return this.ctx.tensor(new ARRAYS[x.dtype](x.data), x.shape, x.dtype);
  }

  /** Calls an operation of the package with plain arguments. */
  call(op, ...args) {
    return this.g[op](...mapLeaves(args, (x) => this.upload(x)));
  }

  ok(condition, message) {
    this.checks++;
    if (!condition) this.failures.push(message);
  }

  equal(got, expected, what) {
    const [left, right] = [got, expected].map((value) => JSON.stringify(value));
    this.ok(left === right, `${what}: got ${left}, expected ${right}`);
  }

  /** Queues `compute`, whose tensor (or object of tensors) is compared with `expected` at the next `settle`. */
  expect(compute, expected, label = describe(compute)) {
    try {
      const result = this.ctx.scope(compute);
      if (expected.shape) this.#queued.push({ label, result, expected });
      else
        for (const key of Object.keys(expected))
          this.#queued.push({ label: `${label}.${key}`, result: result[key], expected: expected[key] });
    } catch (error) {
      this.ok(false, `${label} threw ${describeError(error)}`);
    }
  }

  /** Queues a call, which must give what the reference gives. */
  agree(op, ...args) {
    this.gives(reference[op](...args), op, ...args);
  }

  /** Queues a call, which must give `expected`. */
  gives(expected, op, ...args) {
    this.expect(() => this.call(op, ...args), expected, describeCall(op, args));
  }

  /** As `agree`, with the call recorded and then replayed twice. Its first argument is the input. */
  agreeCompiled(op, x, ...args) {
    const compiled = this.own(this.ctx.compile((input) => this.call(op, input, ...args)));
    const label = `${describeCall(op, [x, ...args])}, compiled`;
    for (const input of [x, new Plain(x.shape, x.dtype, x.data.toReversed())])
      this.expect(() => compiled(this.upload(input)), reference[op](input, ...args), label);
  }

  /** A call must give the same bits each time. */
  async repeats(op, ...args) {
    const once = () => this.read(this.own(this.ctx.scope(() => this.call(op, ...args))));
    const [first, ...others] = await Promise.all(range(this.byDepth(2, 2, 3, 5)).map(once));
    for (const other of others) this.compare(other, first, `${describeCall(op, args)}, repeated`);
  }

  /** Reads a tensor as a plain one. */
  async read(tensor) {
    const { shape, dtype } = tensor;
    const data = await tensor.data();
    if (!(data instanceof ARRAYS[dtype]) || data.length !== sizeOf(shape))
      throw new Error(`${dtype}[${shape}] was read as ${describe(data)}`);
    return new Plain([...shape], dtype, data);
  }

  compare(got, expected, label) {
    const found = difference(got, expected);
    this.ok(!found, `${label}: ${found}`);
  }

  /** Reads and compares all that is queued. */
  async settle() {
    const check = async ({ label, result, expected }) => {
      try {
        this.compare(await this.read(result), expected, label);
      } catch (error) {
        this.ok(false, `${label} failed on reading: ${describeError(error)}`);
      }
      result.dispose();
    };
    await Promise.all(this.#queued.splice(0).map(check));
  }

  #refused(error, codes, words, label) {
    const typed = error instanceof this.g.WebGemmError && [codes].flat().includes(error.code);
    const missing = words.filter((word) => !mentions(String(error?.message), word));
    const complaint = typed ? `does not mention ${missing.join(' or ')}` : `is not a WebGemmError with code ${codes}`;
    this.ok(typed && missing.length === 0, `${label}: the error ${complaint}: ${describeError(error)}`);
  }

  /** `action` must throw at once, with one of `codes` and all of `words` in the message. */
  throws(codes, words, action, label = describe(action)) {
    try {
      this.ctx.scope(() => void action());
      this.ok(false, `${label} did not throw; expected ${codes}`);
    } catch (error) {
      this.#refused(error, codes, words, label);
    }
  }

  /** As `throws`, for an action that returns a promise, which must reject. */
  rejects(codes, words, action, label = describe(action)) {
    return action().then(
      () => this.ok(false, `${label} did not reject; expected ${codes}`),
      (error) => this.#refused(error, codes, words, label),
    );
  }

  release() {
    for (const resource of [...this.#queued.splice(0).map(({ result }) => result), ...this.#owned.splice(0)])
      resource.dispose();
  }
}

/** Marks a case to be run with each kernel variant of `family` forced in turn. */
export const eachVariant = (family, run) => Object.assign(run, { family });

/** Marks a case that holds on wasm alone. */
export const onWasm = (run) => Object.assign(run, { backend: 'wasm' });

/** Marks a case that holds on WebGPU alone. */
export const onGpu = (run) => Object.assign(run, { backend: 'webgpu' });
