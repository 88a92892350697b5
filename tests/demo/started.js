// The site, the browser and a scratch folder that all the pages' tests share.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';
import { openTab, startSite } from './site.js';

export const TIME = /^[\d.,]+ m?s$/;

export const site = await startSite();
export const folder = await mkdtemp(join(tmpdir(), 'webgemm-demo-'));
export const open = (url, prepare) => openTab(site.browser, url, prepare);

after(async () => {
  await site.close();
  await rm(folder, { recursive: true });
});
