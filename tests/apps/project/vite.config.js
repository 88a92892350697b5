// Only the headers.
import { headers } from './isolation.js';

export default { server: { headers } };
