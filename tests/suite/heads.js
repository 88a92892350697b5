// Operands for attention, from a short description of their sizes.
import { cycle } from './inputs.js';

/** [q, k, v]. `dtypes` are taken in turn, and `layout(x, index)` may give a view in the place of each. */
export function randomHeads(random, sizes) {
  const { batch = 1, heads = 1, kvHeads = heads, tokens, keys = tokens, d = 8, dv = d } = sizes;
  const { dtypes = ['f32'], layout = (x) => x } = sizes;
  const shapes = [
    [batch, heads, tokens, d],
    [batch, kvHeads, keys, d],
    [batch, kvHeads, keys, dv],
  ];
  return shapes.map((shape, index) => layout(random.reals(shape, cycle(dtypes, index)), index));
}

/** The operands of a step that adds `tokens` positions to a plain cache, with `group` query heads for each of its own. */
export function headsFor(random, cache, tokens, { group = 1, ...more } = {}) {
  const { batch, heads, headSize } = cache.options;
  return randomHeads(random, { batch, heads: group * heads, kvHeads: heads, tokens, d: headSize, ...more });
}

/** Queues a check of all that the twin of a plain cache holds. */
export function expectHeld(t, cache, label) {
  t.equal(cache.twin.length, cache.length, `${label}: the length`);
  t.expect(() => cache.twin.read(), cache.read(), label);
}

/** Appends random positions to a plain cache and to its twin. */
export function fill(t, cache, tokens, more) {
  const [, keys, values] = headsFor(t.random, cache, tokens, more);
  cache.append(keys, values);
  t.ctx.scope(() => cache.twin.append(t.upload(keys), t.upload(values)));
}

export function truncate(cache, length) {
  for (const one of [cache, cache.twin]) one.truncate(length);
}
