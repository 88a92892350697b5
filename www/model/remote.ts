// Calls the functions of a worker from the page. Ending the worker stops even a run that would take hours.
import { messageOf } from '../shared/format.ts';
import { Refusal, type RefusalDetails } from './refusal.ts';

type Service = Record<string, (...args: never[]) => Promise<unknown>>;
type ResultOf<Call> = Call extends (...args: never[]) => Promise<infer Result> ? Result : never;
type Request = { name: string; args: never[] };
type Reply = { result: unknown } | { failure: string; details?: RefusalDetails };

/** The worker's side. */
export function serve(service: Service): void {
  addEventListener('message', async ({ data: { name, args }, ports: [port] }: MessageEvent<Request>) => {
    const reply: Reply = await service[name]!(...args).then(
      (result) => ({ result }),
      (error) => ({ failure: messageOf(error), details: error instanceof Refusal ? error.details : undefined }),
    );
    port!.postMessage(reply);
  });
}

/** The page's side. When `signal` aborts, the worker ends and every call rejects. */
export function connect<S extends Service>(worker: Worker, signal: AbortSignal) {
  const ended = new Promise<never>((_, reject) => {
    worker.addEventListener('error', ({ message }) =>
      reject(new Error(message || 'A part of this page did not load.')),
    );
    signal.addEventListener('abort', () => reject(signal.reason));
    if (signal.aborted) reject(signal.reason);
  });
  ended.catch(() => worker.terminate());

  return async <Name extends keyof S & string>(
    name: Name,
    ...args: Parameters<S[Name]>
  ): Promise<ResultOf<S[Name]>> => {
    const { port1, port2 } = new MessageChannel();
    const replied = new Promise<Reply>((resolve) => port1.addEventListener('message', ({ data }) => resolve(data)));
    port1.start();
    worker.postMessage({ name, args }, [port2]);
    const reply = await Promise.race([ended, replied]).finally(() => port1.close());
    if ('result' in reply) return reply.result as ResultOf<S[Name]>;
    throw reply.details ? new Refusal(reply.failure, reply.details) : new Error(reply.failure);
  };
}

/** Gives `work` a signal that also aborts when it is over, so that its workers end and their memory is freed. */
export function withWorkers<T>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const over = new AbortController();
  return work(AbortSignal.any([signal, over.signal])).finally(() => over.abort());
}
