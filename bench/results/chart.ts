// Draws the ratios of several runs as one SVG: a line for each row, and on it a mark for each run.
import { init } from 'echarts';
import { geometricMean, ratio, RATIO_CAP, type Run } from './summary.ts';
import { runTitle } from './tables.ts';
import { WORKLOADS } from '../workloads/workloads.ts';

const INK = '#24292f';
/** Told apart by shape as well, and by eyes that confuse red and green. */
const MARKS = [
  { color: '#0072b2', symbol: 'circle' },
  { color: '#d55e00', symbol: 'diamond' },
  { color: '#009e73', symbol: 'triangle' },
  { color: '#cc79a7', symbol: 'rect' },
];
const LINE_HEIGHT = 20;
const MARGINS = { top: 64, bottom: 30, left: 230, right: 30 };

/** The random shapes share two lines. */
function ratiosOf({ rows }: Run): Map<string, number> {
  const rated = rows.flatMap((row) => (ratio(row) ? [{ ...row.workload, value: ratio(row)! }] : []));
  const named = rated.filter(({ set }) => set !== 'random' && set !== 'limits');
  const ratios = new Map(named.map(({ id, value }) => [id, value]));
  const random = rated.filter(({ set }) => set === 'random').map(({ value }) => value);
  if (random.length) {
    ratios.set('random shapes, geometric mean', geometricMean(random.map((value) => Math.min(value, RATIO_CAP))));
    ratios.set('random shapes, the worst', Math.min(...random));
  }
  return ratios;
}

export function drawChart(runs: Run[]): string {
  const ratios = runs.map(ratiosOf);
  const rated = new Set(ratios.flatMap((run) => [...run.keys()]));
  // The rows in the benchmark's order, since no one run need have a ratio for each.
  const labels = [...new Set([...WORKLOADS.map(({ id }) => id), ...rated])].filter((label) => rated.has(label));
  const values = ratios.flatMap((run) => [...run.values()]);
  const height = MARGINS.top + LINE_HEIGHT * labels.length + MARGINS.bottom;
  const chart = init(null, null, { renderer: 'svg', ssr: true, width: 820, height });
  chart.setOption({
    animation: false,
    backgroundColor: '#fff',
    title: { text: 'Times as fast as the fastest peer on each row', top: 8, textStyle: { color: INK, fontSize: 15 } },
    legend: { top: 36, textStyle: { color: INK } },
    grid: MARGINS,
    xAxis: {
      type: 'log',
      logBase: 2,
      min: 2 ** Math.floor(Math.log2(Math.min(0.5, ...values))),
      max: 2 ** Math.ceil(Math.log2(Math.max(2, ...values))),
      interval: 1,
      axisLine: { show: false },
      axisLabel: { color: INK, formatter: '{value}x' },
    },
    yAxis: {
      type: 'category',
      data: labels,
      inverse: true,
      axisLine: { show: false, onZero: false },
      axisLabel: { color: INK, interval: 0 },
      splitArea: { show: true, interval: 0 },
    },
    series: runs.map((run, index) => ({
      type: 'scatter',
      name: runTitle(run),
      ...MARKS[index % MARKS.length],
      data: [...ratios[index]!].map(([label, value]) => [value, label]),
      markLine: {
        symbol: 'none',
        label: { show: false },
        lineStyle: { color: INK, type: 'solid' },
        data: [{ xAxis: 1 }],
      },
    })),
  });
  const svg = chart.renderToSVGString();
  chart.dispose();
  return svg;
}
