// Only the headers.
import { headers } from './isolation.js';

export default {
  headers: () => [{ source: '/:path*', headers: Object.entries(headers).map(([key, value]) => ({ key, value })) }],
};
