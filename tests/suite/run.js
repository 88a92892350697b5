// Runs the suite in any JavaScript host. Start here.
//
// Each file in cases/ exports its cases by name. A case is a function of a `Tester`; one wrapped in `eachVariant`
// runs under the default choice of kernels and then with each variant of a family forced.
import { describeError, internals, Tester } from './tester.js';

const GROUPS = [
  'context',
  'conformance',
  'field',
  'products',
  'semirings',
  'reductions',
  'rows',
  'shapes',
  'elementwise',
  'functions',
  'logic',
  'layout',
  'padding',
  'elements',
  'convolution',
  'filters',
  'resampling',
  'integer',
  'weights',
  'formats',
  'joined',
  'rope',
  'attention',
  'cache',
  'chains',
  'compile',
  'compiled-caches',
  'replay',
  'decoding',
  'profile',
  'accuracy',
  'precision',
  'nan',
  'arrays',
  'errors',
  'lifetime',
  'interop',
  'fuzz',
  'tuning',
];
/** Only a guard against hangs. */
const CASE_LIMIT_MS = 600_000;

async function listCases(ctx) {
  const families = internals(ctx).variants();
  const modules = await Promise.all(GROUPS.map((group) => import(`./cases/${group}.js`)));
  return modules.flatMap((module, index) =>
    Object.entries(module.default)
      .filter(([, run]) => (run.backend ?? ctx.backend) === ctx.backend)
      .flatMap(([title, run]) =>
        [undefined, ...(families[run.family] ?? [])].map((variant, turn) => {
          const name = `${GROUPS[index]}/${title}${variant ? ` [${variant}]` : ''}`;
          return { group: GROUPS[index], name, run, variant, turn };
        }),
      ),
  );
}

async function runCase(host, ctx, { name, run, variant, turn }) {
  const t = new Tester(host, ctx, name, host.rotation + turn);
  const body = async () => {
    if (variant) internals(ctx).force(run.family, variant);
    await run(t);
    await t.settle();
    t.release();
    if (variant) internals(ctx).force(run.family, undefined);
    if (t.checks === 0) t.failures.push('checked nothing');
    if (t.failures.length === 0) t.equal(ctx.memory().tensors, 0, 'tensors left alive');
  };
  let timer;
  const hang = new Promise((_, reject) => (timer = setTimeout(reject, CASE_LIMIT_MS, new Error('the case hangs'))));
  let spoiled = false;
  try {
    await Promise.race([body(), hang]);
    await ctx.sync();
    spoiled = ctx.memory().tensors > 0;
  } catch (error) {
    t.failures.push(`threw ${describeError(error)}\n${error?.stack?.split('\n').slice(1, 5).join('\n')}`);
    t.release();
    spoiled = true;
  }
  clearTimeout(timer);
  return { failures: t.failures, notes: t.notes, checks: t.checks, spoiled };
}

/**
 * Calls `host.report` with the result of each case whose name matches `host.filter`. The host also gives:
 * `skippedGroups`, `webgemm` (the package), `options` (for createContext), `info` (what the context must report), `depth`,
 * `rotation` (a number that gives each target other shares of the combinations of flags), `fuzzRounds`,
 * `load(path)` (the text of a file under conformance/ or fixtures/), and `evaluateElsewhere(source)`
 * (runs an expression in another realm).
 */
export async function runSuite(host) {
  let ctx = await host.webgemm.createContext(host.options);
  const filter = new RegExp(host.filter ?? '');
  for (const one of await listCases(ctx)) {
    if (!filter.test(one.name) || host.skippedGroups.includes(one.group)) continue;
    const start = performance.now();
    const { spoiled, ...result } = await runCase(host, ctx, one);
    await host.report({ group: one.group, name: one.name, ms: performance.now() - start, ...result });
    // One case's wreckage must not fail the rest.
    if (spoiled) {
      ctx.dispose();
      ctx = await host.webgemm.createContext(host.options);
    }
  }
  ctx.dispose();
}
