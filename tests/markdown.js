// Reads the manual, in a checkout or an installed package. `root` is the URL of that folder.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import GithubSlugger from 'github-slugger';
import { marked } from 'marked';

export function pagesOf(root) {
  const topics = readdirSync(new URL('docs', root)).filter((file) => file.endsWith('.md'));
  return ['README.md', ...topics.map((file) => `docs/${file}`)];
}

export function tokensOf(url, ...types) {
  const found = [];
  marked.walkTokens(
    marked.lexer(readFileSync(url, 'utf8')),
    (token) => types.includes(token.type) && found.push(token),
  );
  return found;
}

function resolves(url) {
  if (url.protocol !== 'file:') return true;
  if (!existsSync(url)) return false;
  const slugger = new GithubSlugger();
  return !url.hash || tokensOf(url, 'heading').some(({ text }) => `#${slugger.slug(text)}` === url.hash);
}

/** The relative links that lead to no file, or to no heading. */
export function brokenLinks(root) {
  return pagesOf(root).flatMap((page) => {
    const url = new URL(page, root);
    const broken = tokensOf(url, 'link', 'image').filter(({ href }) => !resolves(new URL(href, url)));
    return broken.map(({ href }) => `${page}: ${href}`);
  });
}
