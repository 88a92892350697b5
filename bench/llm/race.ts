// Times the engines on one model, in turns, and checks the tokens that they made against webgemm's scores.
import type { Host, Remote } from '../hosts/service.ts';
import { failureOf } from '../measure/compare.ts';
import { roundsFor, typical, type Effort } from '../measure/timing.ts';
import { ENGINES, type EngineName, type Prompt, type Reply } from './engines/engine.ts';
import type { Native } from './engines/native.ts';
import type { Llama } from './models/llama.ts';
import { COLD, DEPTHS, type Entrant, type LlmOutcome, type LlmResult, type LlmRow, type LlmRun } from './rows.ts';

const CHECKED_TOKENS = 16;
/**
 * Rounding makes libraries choose differently between tokens of nearly equal scores, after which their replies part.
 * So a token need only score near the best. One from a wrong model lies some 3 or 4 standard deviations below it.
 * This bounds the mean of `count` tokens, which strays less the more there are.
 */
const maxShortfall = (count: number) => 1 / Math.sqrt(count);
/** A call here is a whole prompt or reply, so it gets a larger budget than a row of one operation does. */
const BUDGET_FACTOR = 3;

interface Trial {
  samples: number[];
  output: Reply['output'];
  dispatches?: number;
}
type Trials = Map<Entrant, Trial | { failure: string }>;

export interface Field {
  model: Pick<Llama, 'prompt' | 'textOf' | 'tokensOf'>;
  /** webgemm among them. */
  engines: EngineName[];
  native?: Pick<Native, 'description' | 'time' | 'generate'>;
  onGpu: boolean;
  effort: Effort;
}

export class Race {
  readonly descriptions: LlmRun['libraries'] = {};
  readonly #field: Field;
  readonly #remotes = new Map<EngineName, Remote>();
  readonly #coldStarts: Trials = new Map();

  constructor(field: Field) {
    this.#field = field;
  }

  /** Opens the engines one after another, since that is also the row of the cold start. */
  async open(host: Host): Promise<void> {
    for (const name of this.#field.engines) {
      const remote = await host.start();
      this.#remotes.set(name, remote);
      const start = async () => {
        const { ms, output, description } = await remote.openEngine(name, this.#promptOf(COLD));
        this.descriptions[name] = description;
        return { samples: [ms], output };
      };
      this.#coldStarts.set(name, await start().catch(failureOf));
    }
  }

  async close(): Promise<void> {
    for (const remote of this.#remotes.values()) await remote.close();
  }

  async run(row: LlmRow): Promise<LlmResult['outcomes']> {
    const trials = row.kind === 'cold' ? new Map(this.#coldStarts) : await this.#takeTurns(row);
    if (this.#field.native) trials.set('native', await this.#native(row).catch(failureOf));
    const outcomes: LlmResult['outcomes'] = {};
    for (const [name, trial] of trials)
      outcomes[name] = 'failure' in trial ? trial : await this.#check(row, trial).catch(failureOf);
    return outcomes;
  }

  #promptOf({ length }: LlmRow): Prompt {
    const tokens = this.#field.model.prompt(length);
    return { tokens, text: this.#field.model.textOf(tokens) };
  }

  async #takeTurns(row: LlmRow): Promise<Trials> {
    const { effort } = this.#field;
    const prompt = this.#promptOf(row);
    const trials: Trials = new Map();
    /** An engine that has failed takes no further part in the row. */
    const eachEngine = async (step: (remote: Remote, trial: Trial) => Promise<void>) => {
      for (const [name, trial] of trials) {
        if (!('failure' in trial))
          await step(this.#remotes.get(name as EngineName)!, trial).catch((error) =>
            trials.set(name, failureOf(error)),
          );
      }
    };
    for (const [name, cold] of this.#coldStarts) {
      if (row.length < DEPTHS.far || !ENGINES[name as EngineName].shortOnly)
        trials.set(name, 'failure' in cold ? cold : { samples: [], output: [] });
    }

    await eachEngine((remote, trial) => this.#warmUp(remote, row, trial));
    for (let round = 0; round < effort.rounds; round++) {
      await eachEngine(async (remote, trial) => {
        if (round > 0 && round >= roundsFor(typical(trial.samples) / BUDGET_FACTOR, effort)) return;
        const { ms, output } = await (row.kind === 'prefill'
          ? remote.prefill(prompt)
          : remote.decode(prompt, row.tokens));
        trial.samples.push(ms);
        trial.output = output;
      });
    }
    return trials;
  }

  async #warmUp(remote: Remote, row: LlmRow, trial: Trial): Promise<void> {
    const prompt = this.#promptOf(row);
    await remote.prefill(prompt);
    if (row.kind === 'decode') await remote.decode(prompt, CHECKED_TOKENS);
    if (!this.#field.onGpu) return;
    const dispatches = await remote.dispatchesOfToken(prompt);
    if (dispatches === 0) throw new Error('it fell back to the CPU');
    if (row.kind === 'decode') trial.dispatches = dispatches;
  }

  async #native(row: LlmRow): Promise<Trial> {
    const [native, decodes] = [this.#field.native!, row.kind === 'decode'];
    const { ms, output } = await native.generate(this.#promptOf(row), decodes ? CHECKED_TOKENS : 1);
    if (row.kind === 'cold') return { samples: [ms], output };
    const samples = await native.time(row.length, decodes ? row.tokens : undefined, this.#field.effort.rounds);
    this.descriptions.native = native.description;
    return { samples, output };
  }

  async #check(row: LlmRow, { samples, output, dispatches }: Trial): Promise<LlmOutcome> {
    const reply = (typeof output === 'string' ? this.#field.model.tokensOf(output) : output).slice(0, CHECKED_TOKENS);
    const shortfalls = await this.#remotes.get('webgemm')!.shortfalls(this.#promptOf(row).tokens, reply);
    const shortfall = shortfalls.reduce((sum, one) => sum + one, 0) / shortfalls.length;
    if (!(shortfall <= maxShortfall(reply.length)))
      return {
        failure: `its tokens [${reply}] disagree with webgemm's scores, by ${shortfall.toFixed(2)} deviations`,
        disagrees: true,
      };
    const agreement = { checked: reply.length, same: shortfalls.filter((one) => one === 0).length, shortfall };
    return { ms: typical(samples), samples, agreement, dispatches };
  }
}
