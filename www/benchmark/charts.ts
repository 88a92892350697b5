// Draws the ratios and the throughput with Chart.js, in the page's colours.
import { BarController, BarElement, CategoryScale, Chart, Legend, LinearScale, LogarithmicScale } from 'chart.js';
import { Tooltip, type ChartDataset, type ChartOptions } from 'chart.js';
import type { Row } from '../../bench/measure/compare.ts';
import { LIBRARY_NAMES, LIBRARY_TITLES, type LibraryName } from '../../bench/libraries/library.ts';
import { fallBacks, msOf, ratio, throughput } from '../../bench/results/summary.ts';
import { byId } from '../shared/dom.ts';
import { formatRatio, formatWorkload } from '../shared/format.ts';
import type { Comparison } from './results.ts';

Chart.register(BarController, BarElement, CategoryScale, LinearScale, LogarithmicScale, Legend, Tooltip);

const COLOURS: Record<LibraryName, string> = {
  webgemm: '--accent',
  onnxruntime: '--series-1',
  tfjs: '--series-2',
  jax: '--series-3',
};
const BAR_PIXELS = 11;
const LABEL_PIXELS = 108;
const NARROW_PIXELS = 600;

const colour = (name: string) => getComputedStyle(document.body).getPropertyValue(name);
const unlined = { grid: { display: false }, border: { display: false }, ticks: { autoSkip: false } };

/** Horizontal bars, a group a row. A chart without rows hides its card. */
function draw(id: string, rows: Row[], datasets: ChartDataset<'bar'>[], scales?: ChartOptions<'bar'>['scales']): void {
  const canvas = byId<HTMLCanvasElement>(id);
  Chart.getChart(canvas)?.destroy();
  canvas.closest('section')!.hidden = rows.length === 0;
  if (rows.length === 0) return;
  const hasLegend = datasets.length > 1;
  canvas.parentElement!.style.height = `${rows.length * (datasets.length * BAR_PIXELS + 24) + (hasLegend ? 80 : 36)}px`;
  const labels = rows.map(({ workload }) => formatWorkload(workload));
  // On a phone, the shape goes on a line of its own.
  const fitted = labels.map((label) => (innerWidth < NARROW_PIXELS ? label.split(/ (?=\S+$)/) : label));
  void new Chart(canvas, {
    type: 'bar',
    data: { labels: fitted, datasets },
    options: {
      indexAxis: 'y',
      locale: 'en',
      animation: false,
      maintainAspectRatio: false,
      elements: { bar: { borderRadius: 2 } },
      scales: { x: { grid: { color: colour('--line') }, ticks: { maxRotation: 0 } }, y: unlined, ...scales },
      plugins: { legend: { display: hasLegend, position: 'bottom', labels: { boxWidth: 10, boxHeight: 10 } } },
    },
  });
}

/** Bars grow from 1 on a scale of doublings, so that a loss shows as plainly as a gain. */
function drawRatios(allRows: Row[]): void {
  const rows = allRows.filter(ratio);
  const data = rows.map((row) => ratio(row)!);
  const low = Math.floor(Math.log2(Math.min(1, ...data)));
  const high = Math.ceil(Math.log2(Math.max(2, ...data)));
  const doublings = Array.from({ length: high - low + 1 }, (_, step) => ({ value: 2 ** (low + step) }));
  const backgroundColor = data.map((value) => colour(value < 1 ? '--muted' : '--accent'));
  draw('ratio-chart', rows, [{ label: 'Times as fast', data, base: 1, backgroundColor, barThickness: 14 }], {
    x: {
      type: 'logarithmic',
      min: 2 ** low,
      max: 2 ** high,
      afterBuildTicks: (axis) => (axis.ticks = doublings),
      grid: { color: colour('--line') },
      ticks: { maxRotation: 0, callback: (value) => (Number(value) < 1 ? `1/${1 / Number(value)}` : `${value}×`) },
    },
    // Beside a second axis, Chart.js would give the labels too little of a phone's width.
    y: { ...unlined, afterFit: (axis) => (axis.width = Math.max(axis.width, LABEL_PIXELS)) },
    figures: {
      ...unlined,
      type: 'category',
      axis: 'y',
      position: 'right',
      offset: true,
      labels: data.map(formatRatio),
    },
  });
}

function drawThroughput(id: string, rows: Row[], names: LibraryName[]): void {
  const datasets = names.map((name) => ({
    label: LIBRARY_TITLES[name],
    backgroundColor: colour(COLOURS[name]),
    data: rows.map(({ workload, outcomes }) => {
      const ms = msOf(outcomes[name]);
      return ms === undefined ? null : throughput(workload, ms).value;
    }),
  }));
  draw(id, rows, datasets);
}

export function showCharts({ libraries, rows: allRows }: Comparison): void {
  const rows = allRows.filter((row) => !fallBacks(row).length);
  Chart.defaults.color = colour('--muted');
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const names = LIBRARY_NAMES.filter((name) => name in libraries);
  const inBytes = rows.filter(({ workload }) => throughput(workload, 1).unit === 'GB/s');
  const inOperations = rows.filter((row) => !inBytes.includes(row));
  drawRatios(rows);
  drawThroughput('arithmetic-chart', inOperations, names);
  drawThroughput('bandwidth-chart', inBytes, names);
}
