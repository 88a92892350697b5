// How the demo's search page turns files and pasted text into passages. None of this needs a browser.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { openSafetensors } from '../examples/safetensors.ts';
import { readParagraphs } from '../www/search/paragraphs.ts';
import { MAX_TOKENS, splitPassages } from '../www/search/split.ts';
import { readTextFiles } from '../www/search/text-files.ts';

const SAMPLES = readFileSync('www/search/samples.txt', 'utf8').trim().split('\n\n');

const paragraphsOf = (text) =>
  readParagraphs(text).map((each) => [each.heading, each.text].filter(Boolean).join(' | '));
const wrap = (text, margin) => text.replaceAll(new RegExp(`(.{1,${margin}})(?: |$)`, 'g'), '$1\n').trim();

describe('paragraphs of plain text', () => {
  test('one line break ends a paragraph as a blank line does', () => {
    for (const between of ['\n', '\r\n', '\r', '\n\n', '\n \n\n', '\n\t', '\n\n    ']) {
      assert.deepEqual(paragraphsOf(SAMPLES.join(between)), SAMPLES, JSON.stringify(between));
    }
  });

  test('each line of a list is a paragraph', () => {
    const titles = SAMPLES.map((text) =>
      wrap(text, 50)
        .split('\n')[0]
        .replace(/(?: \w{1,4}|\W)+$/, ''),
    );
    for (const lines of [
      SAMPLES.map((text) => text.slice(0, -1)),
      SAMPLES.map((text) => text.toLowerCase()),
      SAMPLES.map((text) => `• ${text}`),
      [...titles, 'iPhone batteries last longer when kept cool, or not?'],
      titles.map((title) => title.toLowerCase()),
      ['milk', 'eggs', 'brown bread'],
    ]) {
      assert.deepEqual(paragraphsOf(lines.join('\n')), lines);
    }
  });

  test('wrapped prose is joined again', () => {
    const long = [0, 6, 12, 18].map((start) => SAMPLES.slice(start, start + 6).join(' '));
    // Two sentences that wrap just between them cannot be told from two paragraphs, so the short ones have one.
    const paragraphs = [...long, ...SAMPLES.filter((text) => !text.includes('. '))];
    for (const margin of [40, 60, 72, 80, 100]) {
      const wrapped = paragraphs.map((text) => wrap(text, margin));
      assert.deepEqual(paragraphsOf(wrapped.join('\n\n')), paragraphs, `at ${margin}`);
    }
  });

  test('wrapped paragraphs with no blank line between them end at their short lines', () => {
    const paragraphs = SAMPLES.slice(0, 8);
    assert.deepEqual(paragraphsOf(paragraphs.map((text) => wrap(text, 72)).join('\n')), paragraphs);
  });

  test('signs that Markdown has a use for are kept', () => {
    const text = 'Set __init__ to 2*3*4 in C:\\_temp, if a < b && b > c, or see <https://example.com>.';
    assert.deepEqual(paragraphsOf(text), [text]);
  });

  test('a long line of data is kept whole', { timeout: 10_000 }, () => {
    const text = '{"a_b":[1,"*x"],"c":"<b>"},'.repeat(30_000);
    assert.deepEqual(paragraphsOf(text), [text]);
  });

  test('marks that nest too deeply for Markdown are kept as text', () => {
    for (const mark of ['> ', '- ', '1. ']) {
      const text = `${mark.repeat(8000)}Bees dance.`;
      assert.deepEqual(paragraphsOf(`${text}\n\nAnts dig.`), [text, 'Ants dig.']);
    }
  });
});

describe('paragraphs of Markdown', () => {
  const CASES = {
    'a heading goes with each paragraph of its section': [
      '# Bees\nThey dance.\n\nThey sting.\n\nAnts\n----\n\nThey dig.',
      ['Bees | They dance.', 'Bees | They sting.', 'Ants | They dig.'],
    ],
    'a heading with no text goes with its first subsection': ['# Pets\n## Cats\nPurr.', ['Pets › Cats | Purr.']],
    'a no-break space may follow the hashes': ['##\u00a0Cats\nPurr.', ['Cats | Purr.']],
    'a year is no number of an item': ['1984. The wall still stood.', ['1984. The wall still stood.']],
    'an outline is searched by its headings': ['# Pets\n## Cats', ['Pets', 'Cats']],
    'rules are dropped': ['One.\n\n---\n\nTwo.\n---\nThree.\n\n___\n\n=====', ['One.', 'Two.', 'Three.']],
    'front matter is dropped': ['---\ntitle: Bees\ntags:\n  - a\n---\nThey dance.', ['They dance.']],
    'prose between rules is no front matter': ['---\nThey dance.\n\n---\nThey dig.', ['They dance.', 'They dig.']],
    'fenced code stays in one piece': ['# Run\n```sh\n# build\nmake\n\nls\n```', ['Run | # build\nmake\n\nls']],
    'items and quotations are paragraphs': ['- One\n  - Two\n\n> Three', ['One', 'Two', 'Three']],
    'a row has the names of its columns': ['| Pet | Legs |\n| - | - |\n| Cat | 4 |', ['Pet: Cat; Legs: 4']],
    'links keep only their words': ['See **the [map](https://example.com/a)**.', ['See the map.']],
  };
  for (const [name, [text, expected]] of Object.entries(CASES)) {
    test(name, () => assert.deepEqual(paragraphsOf(text), expected));
  }
});

describe('passages', () => {
  const byWord = (text) => text.split(' ').map(() => 0);
  const text = SAMPLES.join(' ');

  test('every piece of a long section carries its heading, and fits the model', () => {
    const passages = [...splitPassages([{ heading: 'Facts', text }], byWord)];
    assert.equal(passages.map((passage) => passage.text).join(' '), text);
    for (const { heading, text: piece, ids } of passages) {
      assert.equal(heading, 'Facts');
      assert.ok(ids.length === byWord(piece).length + 1 && ids.length <= MAX_TOKENS);
    }
  });

  test('a heading too long to share a passage has its own', () => {
    const passages = [...splitPassages(readParagraphs(`# ${text}\nOne.\nTwo.`), byWord)];
    assert.equal(passages.map((passage) => passage.text).join(' '), `${text} One. Two.`);
  });
});

describe('files', () => {
  const read = (...contents) => readTextFiles(contents.map((each, index) => new File([each], `${index}.txt`)));
  const utf16 = (text) => Buffer.from(text, 'utf16le');

  test('UTF-8, UTF-16 and Windows-1252 are read, with a byte order mark or without', async () => {
    const text = 'A naïve café owner\r\npaid £5.';
    const unicode = [text, `\ufeff${text}`].flatMap((each) => [each, utf16(each), utf16(each).swap16()]);
    for (const bytes of [...unicode, Buffer.from(text, 'latin1')]) {
      assert.deepEqual(await read(bytes), { text, problems: [] });
    }
  });

  test('what would be misread is refused, with how to save it', async () => {
    const png = Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex');
    const windows1251 = Buffer.from('cff0e8e2e5f22c20ece8f0', 'hex');
    for (const bytes of [png, windows1251, Buffer.alloc(64), Buffer.alloc(2.7e6, png)]) {
      const { text, problems } = await read(bytes);
      assert.equal(text, '');
      assert.match(problems[0], /^0\.txt is not plain text.*UTF-8/);
    }
  });

  test('a large file is called text even if its first megabyte ends inside a character', async () => {
    assert.match((await read('山'.repeat(5e5))).problems[0], /1\.5 MB of text/);
  });

  test('each file has its own front matter and headings', async () => {
    const { text, problems } = await read('# Bees\nThey dance.', ' \n', '---\r\ntitle: Ants\r\n---\r\nThey dig.');
    assert.deepEqual(paragraphsOf(text), ['Bees | They dance.', 'They dig.']);
    assert.deepEqual(problems, ['1.txt is empty.']);
  });
});

test('the safetensors example says when a file is something else, or is cut in its header', () => {
  const open = (text) => () => openSafetensors(new TextEncoder().encode(text).buffer);
  for (const text of ['', '<!doctype html><title>Sign in</title>']) assert.throws(open(text), /not a safetensors file/);
  assert.throws(open('\x40\0\0\0\0\0\0\0{"a"'), /ends before its header/);
});
