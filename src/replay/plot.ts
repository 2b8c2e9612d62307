import { type Run, spanOf, waitMs } from "./figures.ts";

const BINS = 160;
const WIDTH = 960;
const HEIGHT = 720;
const LEFT = 64;
const RIGHT = WIDTH - 28;
const PANEL_HEIGHT = 140;
const FIRST_PANEL_TOP = 104;
const PANEL_PITCH = 208;

const TIME_UNITS = [
  { name: "days", ms: 86_400_000 },
  { name: "hours", ms: 3_600_000 },
  { name: "minutes", ms: 60_000 },
];

interface Panel {
  title: string;
  colour: string;
  /** The value axis reaches at least this far. */
  most: number;
  /** One for each bin. */
  values: number[];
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

function waitPanel(kind: string, colour: string, waitsMs: number[]): Panel {
  const mostMs = Math.max(...waitsMs, 1000);
  const unit = unitFor(mostMs);
  const title = `${kind} wait (${unit.name}), by time of submission`;
  return { title, colour, most: mostMs / unit.ms, values: waitsMs.map((ms) => ms / unit.ms) };
}

/** `length` is that of the time axis, in its own unit. */
function drawPanel({ title, colour, most, values }: Panel, top: number, length: number): string[] {
  const bottom = top + PANEL_HEIGHT;
  const levels = ticks(most, 4);
  const y = (value: number): number => bottom - (value / (levels.at(-1) as number)) * PANEL_HEIGHT;
  const x = (fraction: number): number => LEFT + fraction * (RIGHT - LEFT);
  const steps = values.map((value, n) => `V${y(value).toFixed(1)}H${x((n + 1) / BINS).toFixed(1)}`).join("");
  return [
    text(LEFT, top - 14, title, 'font-weight="bold"'),
    ...levels.flatMap((level) => [
      `<path d="M${LEFT} ${y(level).toFixed(1)}H${RIGHT}" stroke="#ddd"/>`,
      text(LEFT - 8, y(level) + 4, `${level}`, 'text-anchor="end"'),
    ]),
    `<path d="M${LEFT} ${bottom}${steps}V${bottom}Z" fill="${colour}"/>`,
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
  const percentages = bins.map(({ cpuMs }) => (100 * cpuMs) / (cpus * binMs));
  const panels: Panel[] = [
    { title: "Utilisation (%)", colour: "#4477aa", most: 100, values: percentages },
    waitPanel("Mean", "#b8500a", meanMs),
    waitPanel("Longest", "#e8a368", longestMs),
  ];
  const size = `width="${WIDTH}" height="${HEIGHT}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="sans-serif" font-size="13" fill="#222">`,
    `<rect ${size} fill="#fff"/>`,
    text(LEFT, 32, title, 'font-size="18" font-weight="bold"'),
    text(LEFT, 54, subtitle, 'fill="#555"'),
    ...panels.flatMap((panel, n) => drawPanel(panel, FIRST_PANEL_TOP + n * PANEL_PITCH, (toMs - fromMs) / timeUnit.ms)),
    text((LEFT + RIGHT) / 2, HEIGHT - 16, `Time since the first submission (${timeUnit.name})`, 'text-anchor="middle"'),
    "</svg>\n",
  ].join("\n");
}
