// The app's own worker.
import { multiply } from './multiply.js';

addEventListener('message', async ({ data }) => postMessage(await multiply(data).catch(String)));
