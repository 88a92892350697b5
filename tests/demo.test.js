// The demo's pages in Chromium, on the built package, with the models served from the local cache. They share one
// browser. One page alone: node --import tsx --test tests/demo/search.js
import './demo/home.js';
import './demo/model.js';
import './demo/chat.js';
import './demo/search.js';
import './demo/benchmark.js';
