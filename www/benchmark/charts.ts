// Draws the ratios and the throughput with Chart.js, in the page's colours.
import { BarController, BarElement, CategoryScale, Chart, Legend, LinearScale, LogarithmicScale } from 'chart.js';
import { Tooltip, type ChartDataset, type ChartOptions } from 'chart.js';
import type { Row } from '../../bench/measure/compare.ts';
import { LIBRARY_NAMES, LIBRARY_TITLES, type LibraryName } from '../../bench/libraries/library.ts';
import { fallBacks, msOf, ratio, throughput } from '../../bench/results/summary.ts';
import { plainName } from '../../bench/workloads/plain-names.ts';
import { byId } from '../shared/dom.ts';
import { formatRatio } from '../shared/format.ts';
import { ratioTicks } from './ratio-ticks.ts';
import type { Comparison } from './results.ts';

Chart.register(BarController, BarElement, CategoryScale, LinearScale, LogarithmicScale, Legend, Tooltip);

const COLOURS: Record<LibraryName, string> = {
  webgemm: '--accent',
  onnxruntime: '--series-1',
  tfjs: '--series-2',
  jax: '--series-3',
};
const BAR_PIXELS = 10;
/** A label's two lines, and the space under them. */
const LABEL_PIXELS = 36;
const GAP_PIXELS = 10;
/** With more, the labels of the ratios' axis run into each other. */
const RATIO_STEPS = { narrow: 4, wide: 8 };

/** The charts must be drawn again when one of these changes. */
export const CHART_MEDIA = { dark: matchMedia('(prefers-color-scheme: dark)'), wide: matchMedia('(min-width: 40rem)') };

const colour = (name: string) => getComputedStyle(document.body).getPropertyValue(name);
const unlined = { grid: { display: false }, border: { display: false }, ticks: { autoSkip: false } };

/** Labels go over their bars, where they have the chart's whole width, unless it has room for them at the side. */
function rowLayout(bars: number, hasRoom: boolean) {
  const barsPixels = bars * BAR_PIXELS;
  const ticks = { ...unlined.ticks, color: colour('--text') };
  if (hasRoom) return { rowPixels: LABEL_PIXELS + GAP_PIXELS, topPixels: 0, y: { ...unlined, ticks } };
  const over = { mirror: true, padding: 0, z: 1, labelOffset: -(barsPixels + LABEL_PIXELS) / 2 };
  return {
    rowPixels: LABEL_PIXELS + barsPixels + GAP_PIXELS,
    topPixels: LABEL_PIXELS / 2,
    y: { ...unlined, ticks: { ...ticks, ...over } },
  };
}

/** Horizontal bars, a group a row. A chart without rows hides its card. */
function draw(id: string, rows: Row[], datasets: ChartDataset<'bar'>[], scales?: ChartOptions<'bar'>['scales']): void {
  const canvas = byId<HTMLCanvasElement>(id);
  Chart.getChart(canvas)?.destroy();
  canvas.closest('section')!.hidden = rows.length === 0;
  if (rows.length === 0) return;
  const hasLegend = datasets.length > 1;
  // Only the ratios' chart spans a wide page.
  const { rowPixels, topPixels, y } = rowLayout(datasets.length, id === 'ratio-chart' && CHART_MEDIA.wide.matches);
  canvas.parentElement!.style.height = `${topPixels + rows.length * rowPixels + (hasLegend ? 86 : 30)}px`;
  const x = { grid: { color: colour('--line') }, ticks: { maxRotation: 0, align: 'inner' as const } };
  void new Chart(canvas, {
    type: 'bar',
    data: { labels: rows.map(({ workload }) => plainName(workload)), datasets },
    options: {
      indexAxis: 'y',
      locale: 'en',
      animation: false,
      maintainAspectRatio: false,
      layout: { padding: { top: topPixels } },
      datasets: { bar: { barThickness: BAR_PIXELS, borderRadius: 2 } },
      scales: { x, y, ...scales },
      plugins: { legend: { display: hasLegend, position: 'bottom', labels: { boxWidth: 10, boxHeight: 10 } } },
    },
  });
}

/** Bars grow from 1 on a scale of doublings, so that a loss shows as plainly as a gain. */
function drawRatios(allRows: Row[]): void {
  const rows = allRows.filter(ratio);
  const data = rows.map((row) => ratio(row)!);
  const ticks = ratioTicks(data, CHART_MEDIA.wide.matches ? RATIO_STEPS.wide : RATIO_STEPS.narrow);
  const backgroundColor = data.map((value) => colour(value < 1 ? '--muted' : '--accent'));
  draw('ratio-chart', rows, [{ label: 'Times as fast', data, base: 1, backgroundColor }], {
    x: {
      type: 'logarithmic',
      min: ticks[0],
      max: ticks.at(-1),
      afterBuildTicks: (axis) => (axis.ticks = ticks.map((value) => ({ value }))),
      grid: { color: colour('--line') },
      ticks: {
        maxRotation: 0,
        align: 'inner',
        callback: (value) => (Number(value) < 1 ? `1/${1 / Number(value)}` : `${value}×`),
      },
    },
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
