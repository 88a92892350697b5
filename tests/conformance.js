// Where the conformance cases are. They are other projects' data, so this repository does not hold them.
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const named = process.env.WEBGEMM_CONFORMANCE;

export const CONFORMANCE = named || fileURLToPath(new URL('../../shared/conformance', import.meta.url));

/** What a run says if it goes without them. Naming their folder makes them required. */
export const LEFT_OUT =
  named || existsSync(CONFORMANCE)
    ? undefined
    : `Left out: the suite's conformance/ group, 513 cases from WPT WebNN, ONNX and gemmlowp, since ${CONFORMANCE} does not exist. To run them, put their folder in WEBGEMM_CONFORMANCE.`;
