import { Observable } from "./observable.ts";

type Theme = "light" | "dark";

const KEY = "berth.theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

const systemTheme = (): Theme => (prefersDark.matches ? "dark" : "light");

function apply(): Theme {
  const chosen = (localStorage.getItem(KEY) as Theme | null) ?? systemTheme();
  document.documentElement.dataset.theme = chosen;
  return chosen;
}

export const theme = new Observable(apply());
prefersDark.addEventListener("change", () => theme.set(apply()));

/** Switching back to the system's theme goes back to following it. */
export function switchTheme(): void {
  const other = theme.get() === "dark" ? "light" : "dark";
  if (other === systemTheme()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, other);
  theme.set(apply());
}

const TONES = {
  running: ["running", "starting", "busy"],
  succeeded: ["succeeded", "ready", "active", "idle"],
  failed: ["failed", "lost", "disconnected", "unavailable", "degraded"],
  quiet: ["cancelled", "ended", "skipped", "drained", "preempted"],
};

export type Tone = keyof typeof TONES | "waiting";

/** Whatever waits or is in between has one colour. */
export function toneOf(state: string): Tone {
  return (Object.keys(TONES) as (keyof typeof TONES)[]).find((tone) => TONES[tone].includes(state)) ?? "waiting";
}

const COLOURS = ["running", "succeeded", "failed", "quiet", "waiting", "reserved", "text", "line", "surface"] as const;

export type Palette = Record<(typeof COLOURS)[number], string>;

const palettes = new Map<Theme, Palette>();

/** The style sheet's colours, for canvases. It must be given the theme that is in force. */
export function paletteOf(current: Theme): Palette {
  const known = palettes.get(current);
  if (known) return known;
  const style = getComputedStyle(document.documentElement);
  const palette = Object.fromEntries(COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)])) as Palette;
  palettes.set(current, palette);
  return palette;
}
