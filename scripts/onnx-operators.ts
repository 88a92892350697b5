// Writes the table of operators into the manual: npx tsx scripts/onnx-operators.ts. With --check, it only compares.
import { readFileSync, writeFileSync } from 'node:fs';
import { GROUPS } from '../js/onnx/operators/index.js';

const PAGE = new URL('../docs/onnx-operators.md', import.meta.url);
const HEADER = '| Group | Operators |\n| --- | --- |\n';

const rows = Object.entries(GROUPS).map(([group, operators]) => {
  const names = Object.keys(operators)
    .toSorted()
    .map((name) => `\`${name.replace('com.microsoft.', '')}\``);
  return `| ${group} | ${names.join(', ')} |\n`;
});

const page = readFileSync(PAGE, 'utf8');
const start = page.indexOf(HEADER);
if (start < 0) throw new Error('docs/onnx-operators.md has no table of operators');
const current = page.slice(0, start) + HEADER + rows.join('') + page.slice(page.indexOf('\n\n', start) + 1);

if (!process.argv.includes('--check')) writeFileSync(PAGE, current);
else if (page !== current) throw new Error('docs/onnx-operators.md is stale. Run: npx tsx scripts/onnx-operators.ts');
