// Turns saved runs into the Markdown tables of docs/performance.md, and the README's chart.
import { readFileSync, writeFileSync } from 'node:fs';
import { program } from 'commander';
import { drawChart } from './results/chart.ts';
import type { Run } from './results/summary.ts';
import { markdown } from './results/tables.ts';

program
  .name('tsx bench/report.ts')
  .description('Prints the tables of saved runs.')
  .argument('<files...>', "what the benchmark's --json wrote")
  .option('--chart <file>', 'also draw the ratios, as SVG')
  .parse();

const runs = program.args.flatMap((file): Run[] => JSON.parse(readFileSync(file, 'utf8')));
const { chart } = program.opts<{ chart?: string }>();
if (chart) writeFileSync(chart, drawChart(runs));
console.log(runs.map(markdown).join('\n\n'));
