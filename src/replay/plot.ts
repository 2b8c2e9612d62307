import { type Run, spanOf, waitMs } from "./figures.ts";

const BINS = 160;
const WIDTH = 960;
const HEIGHT = 620;
const LEFT = 64;
const RIGHT = WIDTH - 28;
const PANEL_HEIGHT = 190;

const TIME_UNITS = [
  { name: "days", ms: 86_400_000 },
  { name: "hours", ms: 3_600_000 },
  { name: "minutes", ms: 60_000 },
];

interface Panel {
  title: string;
  top: number;
  /** The value axis reaches at least this far. */
  most: number;
  /** A value for each bin. Later series are drawn over earlier ones. */
  series: { name: string; colour: string; values: number[] }[];
}

function unitFor(ms: number): { name: string; ms: number } {
  return TIME_UNITS.find((unit) => ms >= 3 * unit.ms) ?? { name: "seconds", ms: 1000 };
}

/** Round values from zero to the first that is not below `most`, in about `count` steps. */
function ticks(most: number, count: number): number[] {
  const magnitude = 10 ** Math.floor(Math.log10(most / count));
  const step = magnitude * ([1, 2, 2.5, 5].find((factor) => factor * magnitude * count >= most) ?? 10);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, n) => Number((n * step).toPrecision(12)));
}

function text(x: number, y: number, content: string, attributes = ""): string {
  const escaped = content
    .replace(/[\p{Cc}\uffff\ufffe]/gu, " ")
    .replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  return `<text x="${x.toFixed(1)}" y="${y.toFixed(1)}" ${attributes}>${escaped}</text>`;
}

/** Cuts the replay into equal periods. A job's wait belongs to the period in which it was submitted. */
function bin(runs: readonly Run[], fromMs: number, binMs: number): { cpuMs: number; waitsMs: number[] }[] {
  const bins = Array.from({ length: BINS }, () => ({ cpuMs: 0, waitsMs: [] as number[] }));
  const binAt = (atMs: number): number => Math.min(BINS - 1, Math.floor((atMs - fromMs) / binMs));
  for (const run of runs) {
    bins[binAt(run.job.submitMs)]?.waitsMs.push(waitMs(run));
    const first = binAt(run.startMs);
    for (const [n, period] of bins.slice(first, binAt(run.endMs) + 1).entries()) {
      const opensMs = fromMs + (first + n) * binMs;
      period.cpuMs += run.job.cpus * (Math.min(run.endMs, opensMs + binMs) - Math.max(run.startMs, opensMs));
    }
  }
  return bins;
}

function drawPanel({ title, top, most, series }: Panel, length: number): string[] {
  const bottom = top + PANEL_HEIGHT;
  const levels = ticks(most, 4);
  const y = (value: number): number => bottom - (value / (levels.at(-1) as number)) * PANEL_HEIGHT;
  const x = (fraction: number): number => LEFT + fraction * (RIGHT - LEFT);
  const steps = (values: number[]): string =>
    values.map((value, n) => `V${y(value).toFixed(1)}H${x((n + 1) / BINS).toFixed(1)}`).join("");
  return [
    text(LEFT, top - 14, title, 'font-weight="bold"'),
    ...levels.flatMap((level) => [
      `<path d="M${LEFT} ${y(level).toFixed(1)}H${RIGHT}" stroke="#ddd"/>`,
      text(LEFT - 8, y(level) + 4, `${level}`, 'text-anchor="end"'),
    ]),
    ...series.map(({ colour, values }) => `<path d="M${LEFT} ${bottom}${steps(values)}V${bottom}Z" fill="${colour}"/>`),
    ...(series.length > 1 ? series : []).flatMap(({ name, colour }, n) => [
      `<rect x="${RIGHT - 150 + n * 90}" y="${top - 25}" width="12" height="12" fill="${colour}"/>`,
      text(RIGHT - 133 + n * 90, top - 14, name),
    ]),
    ...ticks(length, 8)
      .filter((tick) => tick <= length)
      .flatMap((tick) => [
        `<path d="M${x(tick / length).toFixed(1)} ${bottom}v5" stroke="#666"/>`,
        text(x(tick / length), bottom + 20, `${tick}`, 'text-anchor="middle"'),
      ]),
  ];
}

/** An SVG picture of a replay: the machine's utilisation, and below it the jobs' waits, over time. */
export function plot(runs: readonly Run[], cpus: number, title: string, subtitle: string): string {
  const { fromMs, toMs } = spanOf(runs);
  const binMs = (toMs - fromMs) / BINS;
  const bins = bin(runs, fromMs, binMs);
  const longestMs = bins.map(({ waitsMs }) => waitsMs.reduce((longest, ms) => Math.max(longest, ms), 0));
  const meanMs = bins.map(({ waitsMs }) => waitsMs.reduce((mean, ms) => mean + ms / waitsMs.length, 0));
  const timeUnit = unitFor(toMs - fromMs);
  const waitUnit = unitFor(Math.max(...longestMs));
  const panels: Panel[] = [
    {
      title: "Utilisation (%)",
      top: 104,
      most: 100,
      series: [{ name: "used", colour: "#4477aa", values: bins.map(({ cpuMs }) => (100 * cpuMs) / (cpus * binMs)) }],
    },
    {
      title: `Wait (${waitUnit.name}), by time of submission`,
      top: 368,
      most: Math.max(...longestMs, 1000) / waitUnit.ms,
      series: [
        { name: "longest", colour: "#f5c9a0", values: longestMs.map((ms) => ms / waitUnit.ms) },
        { name: "mean", colour: "#b8500a", values: meanMs.map((ms) => ms / waitUnit.ms) },
      ],
    },
  ];
  const size = `width="${WIDTH}" height="${HEIGHT}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="sans-serif" font-size="13" fill="#222">`,
    `<rect ${size} fill="#fff"/>`,
    text(LEFT, 32, title, 'font-size="18" font-weight="bold"'),
    text(LEFT, 54, subtitle, 'fill="#555"'),
    ...panels.flatMap((panel) => drawPanel(panel, (toMs - fromMs) / timeUnit.ms)),
    text((LEFT + RIGHT) / 2, HEIGHT - 16, `Time since the first submission (${timeUnit.name})`, 'text-anchor="middle"'),
    "</svg>\n",
  ].join("\n");
}
