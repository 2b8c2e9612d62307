import { formatSize } from "../../src/model/base/quantities.ts";
import { localTime, roughDuration } from "../../src/wording/values.ts";

/** Values as the page shows them. What the command line shows too is in src/wording. */

export const RESOURCES = { cpus: "CPUs", gpus: "GPUs", memory: "Memory" } as const;

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

export const number = (value: number): string => NUMBER.format(value);

export function quantity(resource: string, value: number): string {
  return resource === "memory" && value > 0 ? formatSize(value).replace(/(\.\d)\d/, "$1") : number(value);
}

/** Without the date if that is today's. */
export function shortTime(iso: string, seconds = false): string {
  const text = localTime(iso) as string;
  const today = localTime(new Date().toISOString()) as string;
  return text.slice(text.slice(0, 10) === today.slice(0, 10) ? 11 : 0, seconds ? 19 : 16);
}

/** Rounded up, so that what is promised by then holds. */
export function byTime(iso: string): string {
  return `by ${shortTime(new Date(Math.ceil(Date.parse(iso) / 60_000) * 60_000).toISOString())}`;
}

export function relative(iso: string): string {
  const aheadMs = Date.parse(iso) - Date.now();
  const unitMs = Math.abs(aheadMs) < 60_000 ? 1_000 : 60_000;
  const distance = roughDuration(Math.round(Math.abs(aheadMs) / unitMs) * unitMs);
  if (distance === "0s") return "just now";
  return aheadMs > 0 ? `in ${distance}` : `${distance} ago`;
}

export function few(names: readonly (string | number)[], most = 4): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");
}

/** The server, which does not know the reader's time zone, writes times in ISO 8601. */
export function sentence(text: string): string {
  const local = text.replace(/\d{4}-\d\d-\d\dT[\d:.]{12}Z/g, (iso) => (Date.parse(iso) ? shortTime(iso, true) : iso));
  return local.charAt(0).toUpperCase() + local.slice(1);
}
