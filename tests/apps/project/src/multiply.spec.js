// The app's own test, for Vitest and for Jest.
import { multiply } from './multiply.js';

test('it multiplies', async () => {
  const { threads, n, total } = await multiply({ threads: 2 });
  expect([threads, total]).toEqual([2, n ** 3]);
});
