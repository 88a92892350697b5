// A product on Next.js's server.
import { multiply } from '../../src/multiply.js';

export const GET = async () => Response.json(await multiply({ backend: 'wasm', threads: 2 }).catch(String));
