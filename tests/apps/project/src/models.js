// The entry of an app that uses both front ends. The tests call the two functions of `models`.
import { infer } from './infer.js';
import { reply } from './reply.js';

globalThis.models = { infer, reply };
