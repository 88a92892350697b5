// Conversations, and templates with the habits of real ones. Each template comes with the text that it should give.
const user = (content) => ({ role: 'user', content });

export const CHATS = [
  [user('Hello, world!')],
  [{ role: 'system', content: 'Be brief. ' }, user(' Is 1 < 2? [yes] <b>你好</b>\n')],
  [user(''), { role: 'assistant', content: '<think>a<b</think>\n\nThe quick fox' }, user('\n\nlazy 😀')],
];

const each = (messages, write) => messages.map(write).join('');

export const TEMPLATES = {
  plain: {
    source: `{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}`,
    render: (messages) =>
      `${each(messages, (m) => `<|im_start|>${m.role}\n${m.content}<|im_end|>\n`)}<|im_start|>assistant\n`,
  },
  'writes the first token, trims and builds markup from the role': {
    source: `{{ bos_token }}{% for m in messages %}{{ '<|' + m.role + '|>\n' + m.content | trim + eos_token }}{% endfor %}<|assistant|>`,
    render: (messages) => `<s>${each(messages, (m) => `<|${m.role}|>\n${m.content.trim()}</s>`)}<|assistant|>`,
  },
  'looks inside messages': {
    source: `{% for m in messages %}[{{ m.content.split('</think>')[-1] }}]<|end|> {% endfor %}<think>`,
    render: (messages) => `${each(messages, (m) => `[${m.content.split('</think>').at(-1)}]<|end|> `)}<think>`,
  },
};
