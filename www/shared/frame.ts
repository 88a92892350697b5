// What every page shows around its content: the navigation, and what is lost on a host without isolation.
import logo from '../favicon.svg';
import { element } from './dom.ts';
import { PAGES } from './pages.ts';

function isolationNotice(): HTMLElement {
  return element(
    'p',
    { className: 'notice', id: 'isolation' },
    'Everything here works, but WebAssembly gets only one thread, as this page is not cross-origin isolated. ',
    'To use every core, serve it over HTTPS or from localhost with ',
    element('code', {}, 'Cross-Origin-Opener-Policy: same-origin'),
    ' and ',
    element('code', {}, 'Cross-Origin-Embedder-Policy: require-corp'),
    '.',
  );
}

export function showFrame(current: 'home' | keyof typeof PAGES): void {
  const links = Object.entries(PAGES).map(([page, { title, href }]) =>
    element('a', { href, ariaCurrent: page === current ? 'page' : null }, title),
  );
  const mark = element('img', { src: logo, alt: '', width: 20, height: 20 });
  const brand = element('a', { className: 'brand', href: './' }, mark, 'webgemm');
  document.querySelector('.site-header')?.append(brand, element('nav', {}, ...links));
  if (!crossOriginIsolated) document.querySelector('.intro')?.after(isolationNotice());
}
