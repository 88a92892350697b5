// The child's side of node.ts: answers each call of the parent process.
import { failureOf } from '../measure/compare.ts';
import { answer, type Call, type Service } from './service.ts';

export type Reply = { value: unknown } | { failure: string };

const reply = (message: Reply) => process.send!(message);

export function answerParent(service: Service, beforeCall?: (call: Call) => void): void {
  process.on('message', (call: Call) => {
    beforeCall?.(call);
    answer(service, call).then(
      (value) => reply({ value }),
      (error) => reply(failureOf(error)),
    );
  });
  process.on('disconnect', () => process.exit());
  reply({ value: 'ready' });
}
