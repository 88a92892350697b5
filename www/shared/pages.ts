// The site's navigation, for its pages and for the manual's. The brand leads to the first page, so that a phone has room
// for these in one line.
export const PAGES = {
  chat: { title: 'Chat', href: 'chat.html' },
  model: { title: 'Your model', href: 'model.html' },
  search: { title: 'Search', href: 'search.html' },
  benchmark: { title: 'Benchmark', href: 'benchmark.html' },
  manual: { title: 'Manual', href: 'manual/' },
};
