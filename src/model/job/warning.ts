import { LIMITS, WARNING_SIGNALS } from "../base/limits.ts";
import { formatDuration, parseDuration } from "../base/quantities.ts";
import { InputError } from "../base/refusal.ts";

/** A signal that comes this long before a stop after which the task may run again. */
export interface Warning {
  signal: (typeof WARNING_SIGNALS)[number];
  leadMs: number;
}

/** Reads `USR1@5m`. */
export function parseWarning(text: string, parseLead: (text: string) => number = parseDuration): Warning {
  const [, name, lead] = /^(?:SIG)?(\w+)@(.+)$/i.exec(text.trim()) ?? [];
  if (!name || !lead) throw new InputError("write a signal, and how long before the stop it comes, such as USR1@5m");
  const signal = WARNING_SIGNALS.find((each) => each === `SIG${name.toUpperCase()}`);
  if (!signal) throw new InputError(`the signal must be one of ${WARNING_SIGNALS.map(shortName).join(", ")}`);
  const leadMs = parseLead(lead);
  if (leadMs > 0 && leadMs <= LIMITS.warningLeadMs) return { signal, leadMs };
  throw new InputError(`a warning comes more than 0s and at most ${formatDuration(LIMITS.warningLeadMs)} ahead`);
}

export function formatWarning({ signal, leadMs }: { signal: string; leadMs: number }): string {
  return `${shortName(signal)}@${formatDuration(leadMs)}`;
}

function shortName(signal: string): string {
  return signal.slice("SIG".length);
}
