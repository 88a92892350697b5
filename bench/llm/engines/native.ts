// Native llama.cpp: llama-bench for its speed, and llama-simple, which lies beside it, for its tokens.
import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import type { Prompt, Reply } from './engine.ts';

/** One line of llama-bench's JSON. */
interface Test {
  build_commit: string;
  backends: string;
  gpu_info: string;
  samples_ns: number[];
}

const run = async (program: string, args: (string | number)[]) =>
  (await promisify(execFile)(program, args.map(String), { maxBuffer: 2 ** 28 })).stdout;

export class Native {
  description = '';
  readonly #program: string;
  readonly #model: string[];
  readonly #threads: number | undefined;

  /** With a thread count, on the CPU; without, on the GPU. */
  constructor(llamaBench: string, gguf: string, threads?: number) {
    this.#program = llamaBench;
    this.#model = ['-m', gguf, '-ngl', threads ? '0' : '999'];
    this.#threads = threads;
  }

  /** The milliseconds of each round: of a prefill of `length`, or with `count`, of so many tokens after it. */
  async time(length: number, count: number | undefined, rounds: number): Promise<number[]> {
    const work = count ? ['-p', 0, '-n', count, '-d', length] : ['-p', length, '-n', 0];
    // Flash attention is the faster on a GPU. On a CPU both ways are tried.
    const device = this.#threads ? ['-t', this.#threads, '-dev', 'none', '-fa', '0,1'] : ['-fa', 1];
    const tests: Test[] = JSON.parse(
      await run(this.#program, [...this.#model, ...work, ...device, '-r', rounds, '-o', 'json']),
    );
    const least = ({ samples_ns }: Test) => Math.min(...samples_ns);
    const best = tests.reduce((a, b) => (least(b) < least(a) ? b : a));
    if (!this.#threads && !best.gpu_info) throw new Error('it found no GPU');
    this.description = `${best.build_commit}, on ${this.#threads ? 'the CPU' : best.backends}`;
    return best.samples_ns.map((ns) => ns / 1e6);
  }

  /** Its time is that of the whole process. */
  async generate({ text }: Prompt, count: number): Promise<Reply> {
    const start = performance.now();
    const printed = await run(join(dirname(this.#program), 'llama-simple'), [...this.#model, '-n', count, text]);
    // It prints the prompt first, and a new line last.
    return { ms: performance.now() - start, output: printed.slice(text.length, -1) };
  }
}
