// ctx.profile: runs a body with each operation timed by itself, and joins the times to what Rust noted.
import { callable } from './check.js';
import { WebGemmError } from './error.js';
import type { Runtime } from './runtime.js';
import type { ProfileRow } from './types.js';

/** One piece of work that was timed. */
interface Entry {
  variant: string;
  /** The calls that end with it: several if they were fused, and none if the call goes on. */
  calls: Pick<ProfileRow, 'name' | 'shapes' | 'resultShape'>[];
}

function rowsOf(entries: Entry[], times: number[]): ProfileRow[] {
  const rows: ProfileRow[] = [];
  const variants = new Set<string>();
  let ms = 0;
  for (const [index, { variant, calls }] of entries.entries()) {
    variants.add(variant);
    ms += times[index]!;
    if (calls.length === 0) continue;
    rows.push({
      name: calls.map(({ name }) => name).join(' + '),
      shapes: calls[0]!.shapes,
      resultShape: calls.at(-1)!.resultShape,
      variant: [...variants].join(', '),
      ms,
    });
    variants.clear();
    ms = 0;
  }
  return rows;
}

/** Ends the profile at once, and gives its rows when their times are known. */
async function finish(runtime: Runtime): Promise<ProfileRow[]> {
  runtime.isProfiling = false;
  const times = runtime.guard(runtime.takeTimes());
  // If the next call throws, nobody waits for them.
  times.catch(() => {});
  const entries = JSON.parse(runtime.call('endProfile')) as Entry[];
  return rowsOf(entries, await times);
}

export async function profile(runtime: Runtime, given: unknown): Promise<ProfileRow[]> {
  const body = callable('body', given);
  if (runtime.isProfiling) throw new WebGemmError('invalid-argument', 'profile() was called while another is running');
  runtime.call('beginProfile');
  runtime.isProfiling = true;
  try {
    const result = body();
    // A plain body ends at once, so that the caller's next work is no part of it.
    if (typeof (Object(result) as Partial<PromiseLike<unknown>>).then === 'function') await result;
  } catch (cause) {
    // The body's error is the one to report.
    finish(runtime).catch(() => {});
    throw cause;
  }
  return finish(runtime);
}
