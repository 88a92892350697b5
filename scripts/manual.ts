// Renders README.md and docs/*.md as pages of the demo's site, with the images and source files that they link to.
import { cp, mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { statSync } from 'node:fs';
import { posix } from 'node:path';
import { fileURLToPath } from 'node:url';
import GithubSlugger from 'github-slugger';
import { Marked, Renderer, type Tokens } from 'marked';
import { PAGES } from '../www/shared/pages.ts';

const { basename, dirname, join, relative } = posix;

/** A link to any other folder becomes plain text, or the site would hold the whole source. */
const LISTED_FOLDERS = /^examples(\/|$)/;
const IMAGE = /\.(svg|png|jpe?g)$/;
const STYLES = ['www/styles/index.css', 'www/manual/page.css'];
const ICON = 'www/favicon.svg';

// Paths are from the project's root, and the manual's folder has the same layout.
const inProject = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const isFolder = (path: string) => statSync(inProject(path)).isDirectory();
const hrefFrom = (page: string, target: string) => relative(join('/manual', dirname(page)), join('/manual', target));

function publishedPath(path: string): string {
  if (IMAGE.test(path)) return path;
  if (isFolder(path)) return join(path, 'index.html');
  if (path === 'README.md') return 'index.html';
  // Hosts hide names that start with a dot.
  return `${path.replace(/\.md$/, '').replace(/^\./, '')}.html`;
}

/** A folder is a list of its files, and a source file is one block of code. */
async function markdownOf(path: string): Promise<string> {
  if (isFolder(path)) {
    const items = (await readdir(inProject(path))).map((name) => `- [${name}](${basename(path)}/${name})`);
    return [`# ${path}`, ...items].join('\n');
  }
  const text = await readFile(inProject(path), 'utf8');
  const fence = '~'.repeat(16);
  return path.endsWith('.md') ? text : [`# ${path}`, fence, text.trimEnd(), fence].join('\n');
}

/** Calls `onTarget` with each file of the project that the page needs. */
function markdownRenderer(path: string, onTarget: (target: string) => void): Marked {
  const slugger = new GithubSlugger();

  /** Undefined for what is not published. */
  function publishedHref(href: string): string | undefined {
    if (URL.canParse(href) || href.startsWith('#')) return href;
    const [file, hash] = href.split(/(?=#)/);
    const target = join(dirname(path), file!).replace(/\/$/, '');
    if (isFolder(target) && !LISTED_FOLDERS.test(target)) return undefined;
    onTarget(target);
    return hrefFrom(publishedPath(path), publishedPath(target)) + (hash ?? '');
  }

  const plain = Renderer.prototype;
  return new Marked({
    renderer: {
      heading({ depth, text, tokens }: Tokens.Heading) {
        return `<h${depth} id="${slugger.slug(text)}">${this.parser.parseInline(tokens)}</h${depth}>\n`;
      },
      link(token) {
        const href = publishedHref(token.href);
        return href ? plain.link.call(this, { ...token, href }) : this.parser.parseInline(token.tokens);
      },
      // A link to itself, since a phone shows it small.
      image(token) {
        const href = publishedHref(token.href)!;
        return `<a href="${href}">${plain.image.call(this, { ...token, href })}</a>`;
      },
      // What scrolls sideways takes the focus, so that the keyboard can scroll it.
      table(token) {
        return `<div class="wide" tabindex="0">${plain.table.call(this, token)}</div>\n`;
      },
      code(token) {
        return `<div class="wide" tabindex="0">${plain.code.call(this, token)}</div>\n`;
      },
    },
  });
}

/** The same header as www/shared/frame.ts makes, written out so that the manual needs no script. */
function framed(page: string, body: string): string {
  const title = body.match(/<h1[^>]*>(.*)<\/h1>/)?.[1]?.replaceAll(/<[^>]*>/g, '') ?? page;
  const [site, icon] = [hrefFrom(page, '..'), hrefFrom(page, ICON)];
  const links = Object.values(PAGES).map(
    (to) => `<a href="${site}/${to.href}"${to === PAGES.manual ? ' aria-current="true"' : ''}>${to.title}</a>`,
  );
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} · manual</title>
<link rel="icon" href="${icon}">
${STYLES.map((style) => `<link rel="stylesheet" href="${hrefFrom(page, style)}">`).join('\n')}
<header class="site-header">
<a class="brand" href="${site}/"><img src="${icon}" alt="" width="20" height="20">webgemm</a>
<nav>${links.join('')}</nav>
</header>
<main>
${body}</main>
</html>
`;
}

export async function buildManual(folder: string): Promise<void> {
  const copy = (path: string) => cp(inProject(path), join(folder, path), { recursive: true });
  const topics = (await readdir(inProject('docs'))).filter((file) => file.endsWith('.md'));
  // The loop also visits what is added while it runs.
  const paths = new Set(['README.md', ...topics.map((file) => `docs/${file}`)]);
  for (const path of paths) {
    if (IMAGE.test(path)) {
      await copy(path);
      continue;
    }
    const body = await markdownRenderer(path, (target) => paths.add(target)).parse(await markdownOf(path));
    const page = publishedPath(path);
    await mkdir(join(folder, dirname(page)), { recursive: true });
    await writeFile(join(folder, page), framed(page, body));
  }
  for (const path of ['www/styles', 'www/manual', ICON]) await copy(path);
}
