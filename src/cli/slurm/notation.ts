import { MEGABYTE } from "../../formats/slurm/values.ts";
import { localTime } from "../../wording/values.ts";

/** How Slurm's commands write times and sizes. */

export const NULL = "(null)";

const two = (number: number): string => String(number).padStart(2, "0");

/** `1-02:03:04`, or without days `02:03:04`. */
export function clock(ms: number | null): string {
  if (ms === null) return "UNLIMITED";
  const seconds = Math.floor(ms / 1000);
  const days = Math.floor(seconds / 86_400);
  const time = [Math.floor(seconds / 3600) % 24, Math.floor(seconds / 60) % 60, seconds % 60].map(two).join(":");
  return days > 0 ? `${days}-${time}` : time;
}

/** `2:03:04`, `0:04` */
export function shortClock(ms: number | null): string {
  return clock(ms)
    .replace(/^00:/, "")
    .replace(/^0(?=\d:)/, "");
}

/** In local time. */
export function timestamp(iso: string | null, absent = "Unknown"): string {
  return localTime(iso)?.replace(" ", "T") ?? absent;
}

export function megabytes(bytes = 0): number {
  return Math.floor(bytes / MEGABYTE);
}

/** In the largest unit that divides it. */
export function size(bytes = 0): string {
  let [amount, unit] = [Math.ceil(bytes / MEGABYTE), 0];
  for (; amount > 0 && amount % 1024 === 0 && unit < 2; unit++) amount /= 1024;
  return amount === 0 ? "0" : `${amount}${"MGT"[unit]}`;
}

/** The line that a long listing starts with. */
export function dateLine(): string {
  const now = new Date();
  return `${now.toDateString().slice(0, 10)} ${now.toTimeString().slice(0, 8)} ${now.getFullYear()}`;
}
