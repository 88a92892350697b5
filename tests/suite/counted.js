// Counts the recordings of a compiled function.

/** A compiled function with `runs`, the number of times that its body has run. */
export function counted(t, body) {
  const compiled = t.ctx.compile((...inputs) => {
    compiled.runs++;
    return body(...inputs);
  });
  return t.own(Object.assign(compiled, { runs: 0 }));
}
